import { setTimeout as sleep } from 'node:timers/promises'
import { AgentRun } from '../index.js'
import { isFinished, isTemplate } from '../resources/run.js'
import { createClient, type AccessOptions, type Client } from '../../index.js'
import { printable } from '../../observe/log-format.js'
import { getRun } from './get-run.js'

export interface CancelFlags extends AccessOptions {
  namespace?: string
  wait: boolean
}

const pollMs = 500

export async function cancelRuns(names: string[], { wait, ...access }: CancelFlags): Promise<void> {
  const client = createClient(access)
  try {
    // A misspelt name cancels none of them.
    const runs = await Promise.all(names.map((name) => getRun(client, name)))
    const active = runs.filter((run) => !isFinished(run) && !isTemplate(run))
    for (const run of runs) {
      const { name } = run.metadata
      if (active.includes(run)) {
        await client.patch(AgentRun, run, { spec: { cancel: true } })
        console.error(`Cancelling AgentRun ${name}`)
      } else console.log(`AgentRun ${name} is not running: ${run.status?.phase ?? 'Template'}`)
    }
    if (wait)
      for (const run of active) console.log(`AgentRun ${run.metadata.name}: ${await endOf(client, run)}`)
  } finally {
    await client.close()
  }
}

async function endOf(client: Client, { metadata: { name, uid } }: AgentRun): Promise<string> {
  for (;;) {
    const run = await client.get(AgentRun, name)
    if (run?.metadata.uid !== uid) return 'deleted'
    if (isFinished(run)) return printable(`${run.status?.phase}: ${run.status?.message}`)
    await sleep(pollMs)
  }
}
