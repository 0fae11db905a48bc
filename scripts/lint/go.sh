#!/usr/bin/env bash
# Runs gofmt and go vet, which also type-checks, on every Go module under test/.
set -euo pipefail
cd "$(dirname "$0")/../.."

if ! command -v go >/dev/null; then
  prefix="${XDG_CACHE_HOME:-$HOME/.cache}/evenkeel-lint-go"
  [ -x "$prefix/bin/go" ] ||
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge 'go-nocgo>=1.24'
  PATH="$prefix/bin:$PATH"
fi

# As when the test programs are built, so that both use one build cache.
export CGO_ENABLED=0

status=0
while IFS= read -r -d '' module; do
  folder="$(dirname "$module")"
  unformatted="$(gofmt -l "$folder")" || status=1
  if [ -n "$unformatted" ]; then
    printf 'Run gofmt -w on:\n%s\n' "$unformatted" >&2
    status=1
  fi
  go -C "$folder" vet ./... || status=1
done < <(find test -name go.mod -not -path '*/node_modules/*' -print0)
exit "$status"
