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

/**
 * Its arguments are the program and the program's arguments. A shell starts a background job with INT and QUIT
 * ignored, and in dash only GNU's env can undo that.
 */
export const supervisorScript = `
trap 'signalled=TERM; kill -TERM $! 2>/dev/null' TERM
trap 'signalled=INT; kill -INT $! 2>/dev/null' INT
signalled=
(
  trap - INT QUIT
  ! env --default-signal true 2>/dev/null || exec env --default-signal=INT,QUIT "$@"
  exec "$@"
) &
while wait $!; code=$?; kill -0 $! 2>/dev/null; do :; done
[ -z "$signalled" ] || code=143
{
  [ -n "$signalled" ] || printf '${endedByItself}'
  if [ -f ${reportPath} ] && [ $(wc -c <${reportPath}) -gt ${longestInMessage} ]; then
    printf '${reportIsInLog}'
    { printf '\\n${reportPrefix}'; head -c ${longestInLog} ${reportPath} | tr -d '\\r\\n'; echo; } >&3
  fi
  [ ! -f ${reportPath} ] || head -c ${longestInMessage} ${reportPath}
} 3>&1 >/dev/termination-log
exit $code
`

/** The shell that the provider's image is known to have. An image need not have one. */
export function shellOf({ spec: { shell, binary } }: AgentProvider): string | undefined {
  if (shell !== undefined) return shell || undefined
  return /^(ba|da|a)?sh$/.test(posix.basename(binary)) ? binary : undefined
}
