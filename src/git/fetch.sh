#!/bin/sh
# Checks out one branch, tag or commit. Exit code 78 means that trying again cannot help.
#
#   fetch.sh URL REF FOLDER [CREDENTIALS]   CREDENTIALS is a mounted Secret
#
# The commit is written to COMMIT_FILE, if that is set. $HOME/.gitconfig gets what git needs to use the checkout.
set -eu
url=$1 ref=$2 folder=$3 credentials=${4:-}

refuse() {
  echo "$1" >&2
  exit 78
}

use_ssh() {
  [ -s "$credentials/known_hosts" ] ||
    refuse 'The credentials Secret has no known_hosts key. Add the output of ssh-keyscan for the server.'
  # ssh wants a private file with Unix line ends, the last one included.
  for file in ssh-privatekey known_hosts; do { tr -d '\r' <"$credentials/$file" && echo; } >"$HOME/$file"; done
  # shellcheck disable=SC2016 # git's own shell expands it
  git config --global core.sshCommand 'ssh -F none -i "$HOME/ssh-privatekey" -o IdentitiesOnly=yes \
    -o BatchMode=yes -o StrictHostKeyChecking=yes -o UserKnownHostsFile="$HOME/known_hosts"'
}

use_password() {
  password=$credentials/password
  [ -s "$password" ] || password=$credentials/token
  [ -s "$password" ] || return 1
  username=$(cat "$credentials/username" 2>/dev/null || echo git)
  printf 'username=%s\npassword=%s\n' "$username" "$(cat "$password")" | tr -d '\r' >"$HOME/answer"
  # For this server alone, so that a redirect cannot take them elsewhere.
  server=${url#*://}
  server=${server%%/*}
  # shellcheck disable=SC2016
  git config --global "credential.${url%%://*}://${server##*@}.helper" '!cat "$HOME/answer" #'
}

use_credentials() {
  case $url in
    http://* | https://*)
      [ ! -s "$credentials/ca.crt" ] || git config --global http.sslCAInfo "$credentials/ca.crt"
      use_password || [ -s "$credentials/ca.crt" ] ||
        refuse 'For an HTTPS url, the credentials Secret needs the key password or token.'
      ;;
    git://*) refuse 'A git:// url takes no credentials. Use HTTPS or SSH.' ;;
    *)
      [ -s "$credentials/ssh-privatekey" ] ||
        refuse 'For an SSH url, the credentials Secret needs the key ssh-privatekey.'
      use_ssh
      ;;
  esac
}

fetch() {
  code=0
  timeout 300 git fetch --quiet --no-recurse-submodules "$@" || code=$?
  case $code in 124 | 143) echo 'The clone timed out after 5 minutes.' && exit 1 ;; esac
  return $code
}

# git refuses a repository that another user owns, unless its configuration lists the repository as safe.
if [ -w "${HOME:-}" ]; then
  git config --file "$HOME/.gitconfig" include.path /etc/gitconfig
  git config --file "$HOME/.gitconfig" --add safe.directory "$folder"
fi

umask 077
HOME=$(mktemp -d)
export HOME GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=http:https:ssh:git LC_ALL=C
[ -z "$credentials" ] || use_credentials
git config --global safe.directory '*'

# The notebook runs as another user, and may write beside itself.
umask 000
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
[ -z "${COMMIT_FILE:-}" ] || printf %s "$commit" >"$COMMIT_FILE"
echo "Checked out $commit"
