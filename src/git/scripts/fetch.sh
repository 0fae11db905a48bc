# shellcheck shell=sh disable=SC2034 # common.sh reads $credentials
# Checks out one branch, tag or commit, with no history, and reports the commit.
#
#   URL REF FOLDER [CREDENTIALS]   CREDENTIALS is a mounted Secret
set -eu
url=$1 ref=$2 folder=$3 credentials=${4:-}

fetch() {
  git_within 5 fetch --quiet --no-recurse-submodules "$@"
}

use_private_home
share "$folder"
git init --quiet "$folder" 2>/dev/null
cd "$folder"
revision=FETCH_HEAD
case $ref in
  *[!0-9a-fA-F]*) fetch --depth=1 -- "$url" "$ref" ;;
  *)
    # A short commit id cannot be asked for by name, and some servers give out no commit that way.
    if ! fetch --depth=1 -- "$url" "$ref" 2>/dev/null; then
      fetch --tags -- "$url" '+refs/heads/*:refs/remotes/origin/*'
      revision=$ref
    fi
    ;;
esac
commit=$(git rev-parse --quiet --verify "$revision^{commit}") || refuse "The repository has no commit $ref."
git checkout --quiet --detach "$commit"
report "$commit"
echo "Checked out $commit"
