// The ConfigMap that keeps the end of an attempt's log for as long as its run exists.
import type { Client, ManifestOf } from '../../index.js'
import { ConfigMap } from '../../kube/kinds.js'
import type { Attempt } from '../decide/attempt.js'
import { isOwnedBy } from '../decide/job-state.js'
import { labelsFor } from '../decide/names.js'
import type { AgentRun } from '../resources/run.js'

export const withheldLog = '[The log was not kept, since a Secret of its pod could not be read to mask it.]\n'

export const logConfigMap = (
  run: AgentRun,
  { logName }: Attempt,
  log: string,
): ManifestOf<typeof ConfigMap> => ({
  // Not the label of the other children, so that the controller does not hold every log in its cache.
  metadata: { name: logName, labels: labelsFor({ 'log-of': run.metadata.name }) },
  data: { log },
})

export async function readStoredLog(
  client: Client,
  run: AgentRun,
  { logName }: Attempt,
): Promise<string | undefined> {
  const stored = await client.get(ConfigMap, { namespace: run.metadata.namespace, name: logName })
  return stored && isOwnedBy(stored, run) ? stored.data?.log : undefined
}

/** The last whole lines that fit, or the end of one line that does not. */
export function tailOf(log: string, bytes: number): string {
  const whole = Buffer.from(log)
  if (whole.length <= bytes) return log
  // One byte more, which shows whether the cut falls between two lines.
  const end = whole.subarray(-bytes - 1).toString()
  return `[Earlier output was not kept.]\n${end.replace(/^.*\n(?=[^])/, '')}`
}
