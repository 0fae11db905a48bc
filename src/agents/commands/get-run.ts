import { AgentRun } from '../index.js'
import { UsageError } from '../../base/usage-error.js'
import type { Client } from '../../index.js'

/** A run by its name, alone or as `kubectl get -o name` prints it. */
export async function getRun(client: Client, given: string): Promise<AgentRun> {
  const name = given.replace(/^.*\//, '')
  const run = await client.get(AgentRun, name)
  if (!run) throw new UsageError(`There is no AgentRun ${name}. Check its name and namespace.`)
  return run
}
