#!/usr/bin/env bash
# Runs Ruff on all Python, and mypy on the notebook runner.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools=('ruff>=0.14,<0.15' 'mypy>=1.18,<1.19' nbclient pillow types-python-dateutil)
venv="${XDG_CACHE_HOME:-$HOME/.cache}/evenkeel-lint-python"
if [ "$(cat "$venv/ready" 2>/dev/null)" != "${tools[*]}" ]; then
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --no-compile --disable-pip-version-check "${tools[@]}"
  echo "${tools[*]}" >"$venv/ready"
fi

"$venv/bin/ruff" check --no-cache .
"$venv/bin/ruff" format --no-cache --check --quiet src
# The runner's libraries leave some functions untyped.
"$venv/bin/mypy" --strict --untyped-calls-exclude nbformat --cache-dir "$venv/cache" src/notebooks/assets/runner
