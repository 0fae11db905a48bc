import { CommanderError, type Command } from 'commander'
import { printable } from '../observe/log-format.js'
import { UsageError } from '../base/usage-error.js'

// Exit code 1 is reserved for a negative result: a Stalled object, a finding or a failed notebook.
const couldNotRun = 2

/** Runs a command and ends the process, whatever timers a user's module has left. An action sets `process.exitCode`. */
export async function runToExit(program: Command): Promise<never> {
  // A reader such as `head` may exit before the output ends.
  process.stdout.on('error', () => process.exit())
  try {
    await throwingOnExit(program).parseAsync(process.argv.flatMap(goStyleSwitch))
  } catch (error) {
    if (!(error instanceof CommanderError)) console.error(await describeFailure(error))
    process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : couldNotRun
  }
  const flushed = (stream: NodeJS.WriteStream) => new Promise((resolve) => stream.write('', resolve))
  await Promise.all([flushed(process.stdout), flushed(process.stderr)])
  process.exit()
}

/** One line for a problem that the user can fix. Only a bug gets a stack trace. */
export async function describeFailure(error: unknown): Promise<string> {
  const { ApiError } = await import('../failure/api-error.js')
  const { explainConnection } = await import('../runtime/manager/preflight.js')
  const known = explainConnection(error) ?? error
  if (known instanceof UsageError || known instanceof ApiError)
    return `error: ${known.message.split('\n').map(printable).join('\n')}`
  return error instanceof Error ? (error.stack ?? error.message) : String(error)
}

function throwingOnExit(command: Command): Command {
  command.commands.forEach(throwingOnExit)
  return command.exitOverride().showHelpAfterError('(add --help to see the options)')
}

// Manifests written for controller-runtime spell the switch in Go's way.
const goStyleSwitch = (word: string): string[] =>
  word === '--leader-elect=false' ? [] : [word === '--leader-elect=true' ? '--leader-elect' : word]
