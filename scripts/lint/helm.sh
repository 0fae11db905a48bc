#!/usr/bin/env bash
# Lints the chart with every part switched on, and checks that its CRDs and RBAC rules match the code.
set -euo pipefail
cd "$(dirname "$0")/../.."

if ! command -v helm >/dev/null; then
  prefix="${XDG_CACHE_HOME:-$HOME/.cache}/evenkeel-lint-helm"
  [ -x "$prefix/bin/helm" ] ||
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge kubernetes-helm=4
  PATH="$prefix/bin:$PATH"
fi

helm lint --strict --quiet charts/evenkeel --values test/production/support/everything.yaml
node scripts/chart.js --check
