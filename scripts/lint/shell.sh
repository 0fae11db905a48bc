#!/usr/bin/env bash
# Runs ShellCheck on every shell script, whether its name or its first line says that it is one.
set -euo pipefail
cd "$(dirname "$0")/../.."

if ! command -v shellcheck >/dev/null; then
  prefix="${XDG_CACHE_HOME:-$HOME/.cache}/evenkeel-lint-shell"
  [ -x "$prefix/bin/shellcheck" ] ||
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge shellcheck
  PATH="$prefix/bin:$PATH"
fi

shebang='^#!.*[/ ](ba|da)?sh( |$)'
scripts=()
while IFS= read -r -d '' file; do
  [ -f "$file" ] || continue
  IFS= read -r -n 100 first <"$file" || true
  if [[ $file == *.sh || $first =~ $shebang ]]; then scripts+=("$file"); fi
done < <(git ls-files -z --cached --others --exclude-standard)
shellcheck -- "${scripts[@]}"
