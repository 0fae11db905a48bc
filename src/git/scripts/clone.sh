# shellcheck shell=sh disable=SC2034 # common.sh reads $credentials
# Makes an ordinary clone to work in, and reports its commit.
#
#   URL REF FOLDER [CREDENTIALS]
#
# It also reads CLONE_ID, AUTHOR_NAME, AUTHOR_EMAIL, FALLBACK_BRANCH, and perhaps PUSH_BRANCH and COMMIT.
set -eu
url=$1 ref=$2 folder=$3 credentials=${4:-}

commit_of() {
  git rev-parse --quiet --verify "$1^{commit}"
}

fetch_commit() {
  git_within 20 fetch --quiet --no-recurse-submodules -- origin "$1" && commit_of FETCH_HEAD
}

# git must never run in what an earlier pod has left, whose hooks and configuration could read the credentials.
id_file=.git/evenkeel-clone-id
if [ -f "$folder/$id_file" ] && grep -qxF -- "$CLONE_ID" "$folder/$id_file"; then
  echo 'The clone is there already'
  exit 0
fi

use_private_home
share "$folder"
git_within 20 clone --quiet --no-checkout -- "$url" clone
cd clone

# As in `git fetch`, a tag wins over a branch of the same name.
branch=
if [ "$ref" = HEAD ]; then
  branch=$(git symbolic-ref --quiet HEAD) || true
  branch=${branch#refs/heads/}
elif ! commit_of "refs/tags/$ref" >/dev/null && commit_of "refs/remotes/origin/${ref#refs/heads/}" >/dev/null; then
  branch=${ref#refs/heads/}
fi
wanted=${COMMIT:-${branch:+refs/remotes/origin/$branch}}
wanted=${wanted:-$ref}
if ! commit=$(commit_of "$wanted"); then
  # A clone has only branches and tags, and so lacks a pull request's commits, for one.
  case $wanted in
    refs/remotes/*) refuse "The repository has no commit $ref." ;;
    *[!0-9a-fA-F]*) commit=$(fetch_commit "$wanted") ;;
    *) commit=$(fetch_commit "$wanted") || refuse "The repository has no commit $wanted." ;;
  esac
fi

if [ -n "${PUSH_BRANCH:-}" ] && tip=$(commit_of "refs/remotes/origin/$PUSH_BRANCH"); then
  git merge-base --is-ancestor "$tip" "$commit" ||
    refuse "The branch $PUSH_BRANCH has commits that $ref lacks, so the push would be rejected. Start from that branch, or push to another."
fi
branch=${PUSH_BRANCH:-${branch:-$FALLBACK_BRANCH}}

# The folder appears whole or not at all.
draft=$folder.partial
rm -rf "$draft"
mkdir -p "$draft"
git --work-tree="$draft" checkout --quiet --force -B "$branch" "$commit"
! commit_of "refs/remotes/origin/$branch" >/dev/null || git branch --quiet --set-upstream-to="refs/remotes/origin/$branch"
git config user.name "$AUTHOR_NAME"
git config user.email "$AUTHOR_EMAIL"
printf '%s\n' "$CLONE_ID" >"$id_file"
cp -R .git "$draft"
if [ -e "$folder" ] || [ -L "$folder" ]; then
  rmdir "$folder" 2>/dev/null || mv "$folder" "$folder.$(date -u +%Y%m%dT%H%M%S).$$"
fi
report "$commit"
mv "$draft" "$folder"
echo "Checked out $commit on the branch $branch"
