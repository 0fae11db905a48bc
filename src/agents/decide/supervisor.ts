// The shell that stays beside an agent's program. The kubelet cannot do its work: the file that it takes a termination
// message from is a mount, which cannot be renamed over, and it keeps only the last 4 KiB of that.
import { posix } from 'node:path'
import type { AgentProvider } from '../resources/definitions.js'

export const reportPath = '/workspace/.agent/status.json'

/** Lines that the supervisor puts before the report in the termination message. */
export const endedByItself = 'evenkeel: the program ended before any signal came\n'
export const reportIsInLog = 'evenkeel: the whole report is in the log\n'
/** Starts the last line of the log, if the report is there. */
export const reportPrefix = 'evenkeel report: '

// A pod's containers share 12 KiB for their messages, so this leaves room for five.
const longestInMessage = 2000
const longestInLog = 2 ** 20

const reportFolder = posix.dirname(reportPath)

/**
 * Commands that make room for the report and name the file that the kubelet reads, by who else writes in /workspace.
 * A volume for the report would be simpler, but `kubectl drain` and autoscalers refuse a pod that has an emptyDir.
 */
const preparations = {
  // A mount moves with its folder. A user who may not move it writes to the mount itself.
  nobody: `evenkeel_message=${reportPath}
if [ "$(ls -A ${reportFolder})" = status.json ] && mv ${reportFolder} ${reportFolder}-mount 2>/dev/null; then
  evenkeel_message=${reportFolder}-mount/status.json
  mkdir ${reportFolder}
fi`,
  earlierAttempts: `evenkeel_message=/dev/termination-log
mkdir -p -m 777 ${reportFolder} && rm -f ${reportPath} || exit`,
  otherPods: `evenkeel_message=${reportPath}`,
}

export type OtherWriters = keyof typeof preparations

/** Where the kubelet mounts the file that it reads, if not at its default path. */
export const messagePathOf = (shell: string | undefined, otherWriters: OtherWriters): string | undefined =>
  shell && otherWriters === 'earlierAttempts' ? undefined : reportPath

/**
 * Commands that signal the shell's process group and say whether anything is left of it. A container runtime makes the
 * shell the leader of a group. Anywhere else the group is someone else's, and only the program gets the signal.
 */
const processGroup = `evenkeel_in_group() {
  read -r evenkeel_stat 2>/dev/null </proc/$1/stat || return
  set -- \${evenkeel_stat##*) }
  [ "$1" != Z ] && [ "$3" = $$ ]
}
evenkeel_stop() {
  evenkeel_signal=$1
  trap '' TERM INT
  if evenkeel_in_group $$; then kill -$1 0; else kill -$1 $! 2>/dev/null; fi
}
evenkeel_group_lives() {
  for evenkeel_process in /proc/[0-9]*; do
    [ $evenkeel_process != /proc/$$ ] && evenkeel_in_group \${evenkeel_process#/proc/} && return
  done
}`

/**
 * Its arguments are the program and the program's arguments. A shell starts a background job with INT and QUIT
 * ignored, and in dash only GNU's env can undo that.
 *
 * The container ends with the shell, so after a signal the shell waits for the whole group. It also hands the report
 * over before that wait, which may end in SIGKILL.
 */
export const supervisorScript = (otherWriters: OtherWriters): string => `
${preparations[otherWriters]}
${processGroup}
evenkeel_report() {
  text=$(
    [ -n "$evenkeel_signal" ] || printf '${endedByItself}'
    if [ -f ${reportPath} ] && [ $(wc -c <${reportPath}) -gt ${longestInMessage} ]; then
      printf '${reportIsInLog}'
      { printf '\\n${reportPrefix}'; head -c ${longestInLog} ${reportPath} | tr -d '\\r\\n'; echo; } >&3
    fi
    [ ! -f ${reportPath} ] || head -c ${longestInMessage} ${reportPath}
  )
  printf '%s\\n' "$text" >$evenkeel_message
}
evenkeel_signal=
trap 'evenkeel_stop TERM' TERM
trap 'evenkeel_stop INT' INT
(
  trap - INT QUIT
  ! env --default-signal true 2>/dev/null || exec env --default-signal=INT,QUIT "$@"
  exec "$@"
) &
while wait $!; code=$?; kill -0 $! 2>/dev/null; do :; done
if [ -n "$evenkeel_signal" ]; then
  code=143
  [ $evenkeel_message = ${reportPath} ] || evenkeel_report 3>/dev/null
  while evenkeel_group_lives; do sleep 0.2 2>/dev/null; done
fi
evenkeel_report 3>&1
exit $code
`

/** The shell that the provider's image is known to have. An image need not have one. */
export function shellOf({ spec: { shell, binary } }: AgentProvider): string | undefined {
  if (shell !== undefined) return shell || undefined
  return /^(ba|da|a)?sh$/.test(posix.basename(binary)) ? binary : undefined
}
