# shellcheck shell=sh
# The start of each script in this folder. Exit code 78 means that trying again cannot help.
# shellcheck disable=SC2154 # each script sets $url and $credentials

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
  secret=$(tr -d '\r' <"$password")
  username=$(cat "$credentials/username" 2>/dev/null || echo git)
  printf 'username=%s\npassword=%s\n' "$username" "$secret" | tr -d '\r' >"$HOME/answer"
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

# A server may quote the password in a refusal, which would reach the pod's log and status.
without_password() {
  while IFS= read -r line || [ -n "$line" ]; do
    while [ -n "${secret:-}" ] && [ "${line#*"$secret"}" != "$line" ]; do
      printf '%s***' "${line%%"$secret"*}"
      line=${line#*"$secret"}
    done
    printf '%s\n' "$line"
  done
}

# git_within MINUTES COMMAND [ARGUMENT...]
git_within() {
  minutes=$1 code=0
  shift
  # A container's first process ignores a signal that it has no trap for, and a trap waits for a foreground command.
  trap 'exit 143' TERM
  timeout $((minutes * 60)) git "$@" 2>"$HOME/said" &
  wait $! || code=$?
  without_password <"$HOME/said" >&2
  case $code in 124 | 143) echo "git $1 timed out after $minutes minutes." && exit 1 ;; esac
  return $code
}

# From here on git reads no configuration that another container could have written.
use_private_home() {
  shared_home=${HOME:-}
  HOME=$(mktemp -d)
  export HOME GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=http:https:ssh:git LC_ALL=C
  cd "$HOME" || exit
  [ -z "${credentials:-}" ] || { umask 077 && use_credentials; }
  git config --global safe.directory '*'
}

# Lets any user work in the folder. git refuses another user's repository unless its configuration lists it as safe.
share() {
  umask 000
  [ -w "$shared_home" ] || return 0
  git config --file "$HOME/shared" include.path /etc/gitconfig
  git config --file "$HOME/shared" safe.directory "$1"
  cat "$HOME/shared" >>"$shared_home/.gitconfig"
}

report() {
  [ -z "${COMMIT_FILE:-}" ] || printf %s "$1" >"$COMMIT_FILE"
}
