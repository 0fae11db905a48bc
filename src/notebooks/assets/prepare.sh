#!/bin/sh
# Chooses how to build the repository in SOURCE, and leaves that in the folder PLAN.
# Exit code 78 means that trying again cannot help.
#
#   prepare.sh SOURCE PLAN CANDIDATE...   each CANDIDATE is a place where the requirements may be
#
# DOCKERFILE and REQUIREMENTS name files that must exist. PREFER_DOCKERFILE and NEED_REQUIREMENTS are true or false.
set -eu
cd "$1"
plan=$2
shift 2

refuse() {
  echo "$1" >&2
  exit 78
}

first_of() {
  for file; do
    if [ -f "./$file" ]; then printf %s "$file" && return; fi
  done
}

use() {
  cat "$1" >"$plan/Containerfile"
  awk -f "$(dirname "$0")/images.awk" "$plan/Containerfile" >"$plan/images"
  echo "$2"
  exit
}

mkdir -p "$plan"
if [ -n "$DOCKERFILE" ]; then
  [ -f "./$DOCKERFILE" ] || refuse "The repository has no $DOCKERFILE. Check buildConfig.dockerfile."
  use "./$DOCKERFILE" "Using $DOCKERFILE"
fi
if [ -n "$REQUIREMENTS" ]; then
  [ -f "./$REQUIREMENTS" ] || refuse "The repository has no $REQUIREMENTS. Check buildConfig.requirementsFile."
fi

requirements=${REQUIREMENTS:-$(first_of "$@")}
own=$(first_of Dockerfile Containerfile)
if [ -n "$own" ] && { [ "$PREFER_DOCKERFILE" = true ] || [ -z "$requirements" ]; }; then
  use "./$own" "Using $own"
fi
if [ -z "$requirements" ] && [ "$NEED_REQUIREMENTS" = true ]; then
  refuse "The repository has no Dockerfile and no requirements (looked for: $*), and fallbackStrategy is fail."
fi
printf %s "$requirements" >"$plan/requirements"
use "$(dirname "$0")/Containerfile" "Installing ${requirements:-no requirements, since none were found}"
