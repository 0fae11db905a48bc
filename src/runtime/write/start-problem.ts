import { hasReason } from '../../failure/api-error.js'
import type { Client } from '../../kube/client-types.js'
import { isOfKind } from '../../kube/kind.js'
import { Event, Pod, type Job } from '../../kube/kinds.js'
import { latestOf } from '../../workloads/causes.js'
import { isBeingSetUp, startProblemOf, type StartProblem } from '../../workloads/pods.js'

/**
 * As `startProblemOf`, and also what the kubelet says only in an Event, such as that a volume's Secret is missing.
 * For a Job that has no pod, it is the latest refusal to create one.
 * That needs `reads: [Event]`, and is left out without the permission. No watch tells of it, so ask again while
 * `isBeingSetUp(pod)`.
 *
 * @example
 * const problem = await readStartProblem(ctx.client, pod)
 * if (problem) return { waiting: problem, requeueAfter: '10s' }
 */
export async function readStartProblem(client: Client, object: Pod | Job): Promise<StartProblem | undefined> {
  if (isOfKind(Pod, object) && !isBeingSetUp(object)) return startProblemOf(object)
  const { namespace, uid } = object.metadata
  const fieldSelector = `regarding.uid=${uid},type=Warning,reason!=FailedScheduling`
  const warnings = await client.list(Event, { namespace, fieldSelector }).catch((error: unknown) => {
    if (hasReason(error, 'Forbidden')) return []
    throw error
  })
  const latest = latestOf(warnings)
  return latest && { reason: latest.reason ?? 'Warning', message: latest.note ?? '' }
}
