# shellcheck shell=sh disable=SC2034 # common.sh reads $credentials
# Pushes what pack.sh has handed over, never by force, and reports the commit. If the branch has that commit already, it
# only reports it.
#
#   URL BRANCH HANDOVER BASE [CREDENTIALS]   BASE is the commit that the work began with, which is not worth a push
set -eu
url=$1 branch=$2 handover=$3 base=$4 credentials=${5:-}

# A filter in the clone's configuration has run beside pack.sh. A link of its making could lead to the credentials.
for file in commit pack; do
  [ ! -L "$handover/$file" ] || refuse 'A link was handed over in place of the work.'
done
commit=$(cat "$handover/commit")
case $commit in '' | *[!0-9a-f]*) refuse 'No commit was handed over.' ;; esac
if [ "$commit" = "$base" ]; then
  report "$commit"
  echo 'Nothing has changed'
  exit 0
fi

use_private_home
case ${#commit} in 64) format=sha256 ;; *) format=sha1 ;; esac
git init --quiet --bare --object-format=$format result 2>/dev/null
cd result
git index-pack --stdin <"$handover/pack" >/dev/null
git update-ref refs/heads/result "$commit"
# With every branch of the server here, git sends only what the server lacks.
git_within 20 fetch --quiet --no-tags -- "$url" '+refs/heads/*:refs/remotes/origin/*'
tip=$(git rev-parse --quiet --verify "refs/remotes/origin/$branch") || true
if [ -z "$tip" ] || ! git merge-base --is-ancestor "$commit" "$tip"; then
  [ -z "$tip" ] || git merge-base --is-ancestor "$tip" "$commit" ||
    refuse "The branch $branch is at $tip, which the work does not build on. Push it to another branch."
  git_within 20 push --quiet -- "$url" "$commit:refs/heads/$branch"
fi
report "$commit"
echo "Pushed $commit to $branch"
