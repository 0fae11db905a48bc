#!/usr/bin/env bash
# Lints and type-checks the benchmark's Go, Rust and Python controllers, with no optimised build.
# python.sh runs Ruff on the Python one. Go 1.26 and Rust 1.95 must be installed.
set -euo pipefail
cd "$(dirname "$0")/../../bench/compare"
cache="${XDG_CACHE_HOME:-$HOME/.cache}/evenkeel-lint-bench"

lint_go() {
  export CGO_ENABLED=0
  gofmt -d vet contenders/controller-runtime
  go -C vet build -o "$cache/vet" .
  (cd contenders/controller-runtime && "$cache/vet" ./...)
}

lint_rust() {
  cd contenders/kube-rs
  cargo fmt --check
  CARGO_PROFILE_DEV_DEBUG=false cargo clippy --locked --quiet --target-dir "$cache/cargo" -- -D warnings
}

lint_python() {
  cd contenders/kopf
  [ -x "$cache/venv/bin/pip" ] || python3 -m venv "$cache/venv"
  "$cache/venv/bin/pip" install --quiet --no-compile --disable-pip-version-check \
    --requirement requirements.txt 'mypy>=1.18,<1.19'
  "$cache/venv/bin/mypy" --strict --cache-dir "$cache/mypy" controller.py
}

# Side by side, so that one's downloads overlap another's compiling.
lint_go &
pids=($!)
lint_rust &
pids+=($!)
lint_python &
pids+=($!)
status=0
for pid in "${pids[@]}"; do
  wait "$pid" || status=1
done
exit "$status"
