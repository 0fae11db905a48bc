// The end of each pod's log, kept for as long as its run exists. It is a ControllerRevision, which holds any JSON and
// which the role `view` can read. A ConfigMap would count against the quota that new runs need.
import { z } from 'zod'
import type { Client } from '../../index.js'
import { ConfigMap, ControllerRevision } from '../../kube/kinds.js'
import { fitName } from '../../workloads/index.js'
import type { Attempt } from '../decide/attempt.js'
import { isOwnedBy } from '../decide/job-state.js'
import { labelsFor } from '../decide/names.js'
import type { AgentRun } from '../resources/run.js'

const keptLog = z.object({
  pod: z.string(),
  podCreatedAt: z.string(),
  log: z.string(),
  /** What is missing, in sentences. */
  notices: z.array(z.string()),
})
export type KeptLog = z.output<typeof keptLog>

const labelsOf = (run: AgentRun, { jobName }: Attempt): Record<string, string> =>
  labelsFor({ 'log-of': run.metadata.name, job: jobName })

/** Oldest first. */
async function revisionsOf(client: Client, run: AgentRun, attempt: Attempt) {
  const selector = labelsOf(run, attempt)
  const stored = await client.list(ControllerRevision, { namespace: run.metadata.namespace, selector })
  return stored
    .flatMap((object) => {
      const kept = keptLog.safeParse(object.data).data
      return kept && isOwnedBy(object, run) ? { object, kept } : []
    })
    .sort((a, b) => a.object.revision - b.object.revision)
}

/** A revision cannot be changed, so a longer log is a new one. The old one goes only once that is stored. */
export async function storeLog(
  client: Client,
  run: AgentRun,
  attempt: Attempt,
  kept: KeptLog,
): Promise<void> {
  const earlier = (await revisionsOf(client, run, attempt)).filter((each) => each.kept.pod === kept.pod)
  const last = earlier.at(-1)
  if (last && (!kept.log || kept.log === last.kept.log)) earlier.pop()
  else {
    const { apiVersion, kind, metadata } = run
    const revision = (last?.object.revision ?? 0) + 1
    // A create would store our own JSON. Any patch writes it anew as Go does, which the server refuses as a change of
    // `data`, so the garbage collector could never orphan it.
    await client.apply(ControllerRevision, {
      metadata: {
        namespace: metadata.namespace,
        name: fitName(`${kept.pod}-log-${revision}`),
        labels: labelsOf(run, attempt),
        ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }],
      },
      revision,
      data: kept,
    })
  }
  for (const { object } of earlier) await client.delete(ControllerRevision, object)
}

/** By the name of the pod. */
export async function readStoredLogs(
  client: Client,
  run: AgentRun,
  attempt: Attempt,
): Promise<Map<string, KeptLog>> {
  return new Map((await revisionsOf(client, run, attempt)).map(({ kept }) => [kept.pod, kept]))
}

/** Release 0.2.0 kept one ConfigMap for all pods of an attempt. */
export async function readLogConfigMap(
  client: Client,
  run: AgentRun,
  { logName }: Attempt,
): Promise<string | undefined> {
  const stored = await client.get(ConfigMap, { namespace: run.metadata.namespace, name: logName })
  return stored && isOwnedBy(stored, run) ? stored.data?.log : undefined
}
