import { readRunLogs, type AgentRun } from '../index.js'
import { createClient, type AccessOptions, type ConnectedClient, type ObjectRef } from '../../index.js'
import { printable } from '../../observe/log-format.js'

export interface LogsFlags extends AccessOptions {
  namespace?: string
  follow?: boolean
}

export async function showLogs(name: string, { follow = false, ...access }: LogsFlags): Promise<void> {
  const client = createClient(access)
  // As `kubectl get -o name` prints it, or by its name alone.
  await printLogs(client, name.replace(/^.*\//, ''), follow).finally(() => client.close())
}

/** What the agent printed goes to stdout, and all else to stderr. Returns the run as it last was. */
export async function printLogs(
  client: ConnectedClient,
  ref: ObjectRef,
  follow: boolean,
): Promise<AgentRun | undefined> {
  const say = (text: string): void => console.error(text.split('\n').map(printable).join('\n'))
  let run: AgentRun | undefined
  for await (const event of readRunLogs(client, ref, { follow })) {
    if (event.type === 'line') console.log(event.text)
    else if (event.type === 'notice') say(event.text)
    else if (event.type === 'attempt')
      say(
        `== ${event.step === undefined ? 'Attempt' : `Step ${event.step}, attempt`} ${event.number} (Job ${event.job})`,
      )
    else {
      run = event.run
      const { phase = 'Pending', reason, message = 'No controller has seen it yet' } = run.status ?? {}
      // The lines of its log say as much.
      if (reason !== 'Running' || !follow) say(`${phase}${reason ? ` (${reason})` : ''}: ${message}`)
    }
  }
  return run
}
