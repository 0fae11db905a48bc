# shellcheck shell=sh
# Commits what is uncommitted in a clone, and packs its HEAD for push.sh. It writes nothing in the clone, so each try
# gives the same commit. It must have no credentials, since it follows the clone's links and configuration.
#
#   FOLDER HANDOVER MESSAGE
#
# The commit's author, committer and dates come from git's own variables.
set -eu
folder=$1 handover=$2 message=$3

use_private_home
[ -d "$folder/.git/objects" ] || refuse "$folder is no longer a git repository."
cd "$folder"
mkdir "$HOME/objects"
[ ! -f .git/index ] || cp -p .git/index "$HOME/index"
export GIT_DIR="$folder/.git" GIT_WORK_TREE="$folder" GIT_INDEX_FILE="$HOME/index" GIT_NO_REPLACE_OBJECTS=1
export GIT_OBJECT_DIRECTORY="$HOME/objects" GIT_ALTERNATE_OBJECT_DIRECTORIES="$folder/.git/objects"
git() {
  command git -c core.hooksPath=/dev/null -c core.fsmonitor= -c core.splitIndex=false "$@"
}

if [ -n "$(git ls-files --unmerged)" ] || [ -d .git/rebase-merge ] || [ -d .git/rebase-apply ]; then
  refuse 'The work has unresolved conflicts, or is in the middle of a rebase.'
fi
commit=$(git rev-parse --quiet --verify 'HEAD^{commit}') || refuse 'The branch that is checked out has no commit.'
git add --all 2>"$HOME/said" || refuse "$(cat "$HOME/said")"
# git only warns of these, and leaves their files out.
! grep -e 'could not open directory' -e 'adding embedded git repository' "$HOME/said" >&2 ||
  refuse 'Those files would be missing from the commit. Make them ordinary, readable files, or ignore them.'
tree=$(git write-tree)
merged=$(git rev-parse --quiet --verify MERGE_HEAD) || true
if [ -n "$merged" ] || [ "$tree" != "$(git rev-parse "$commit^{tree}")" ]; then
  commit=$(git commit-tree --no-gpg-sign -p "$commit" ${merged:+-p "$merged"} -m "$message" "$tree")
fi
echo "$commit" | git pack-objects --quiet --revs --delta-base-offset --stdout >"$handover/pack"
echo "$commit" >"$handover/commit"
