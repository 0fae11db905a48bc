// What the controllers of workloads know about pods.
import { ApiError } from '../../../../failure/api-error.js'
import { isFields } from '../../../../kube/json.js'
import { oldestFirst, type KubeObject, type ManifestOf } from '../../../../kube/kind.js'
import { Pod, type Deployment } from '../../../../kube/kinds.js'
import { hasPodEnded } from '../../../../workloads/pods.js'
import { trueCondition } from '../../../../workloads/standings.js'
import type { ActorContext } from '../context.js'
import type { Recorder } from '../events.js'
import { controlledBy } from './ownership.js'

export type Template = NonNullable<Deployment['spec']>['template']

export const isActive = (pod: Pod): boolean => !hasPodEnded(pod) && !pod.metadata.deletionTimestamp

export const isReady = (pod: Pod): boolean => trueCondition(pod, 'Ready') !== undefined

const readySince = (pod: Pod): number => Date.parse(trueCondition(pod, 'Ready')?.lastTransitionTime ?? '')

/** When a pod will have been ready for long enough. That is never, if it is not ready. */
export function availableFrom(pod: Pod, minReadySeconds = 0): number {
  if (!isReady(pod)) return Infinity
  return minReadySeconds === 0 ? -Infinity : readySince(pod) + minReadySeconds * 1000 || Infinity
}

/** The first of these times that is still to come. */
export function nextOf(times: readonly number[], now: number): number | undefined {
  const next = times.reduce((first, time) => (time > now && time < first ? time : first), Infinity)
  return next < Infinity ? next : undefined
}

/** A count as a status holds it. */
export const unlessZero = (count: number): number | undefined => count || undefined

const merits: ((pod: Pod) => number)[] = [
  (pod) => Number(Boolean(pod.spec?.nodeName)),
  (pod) => Number(pod.status?.phase === 'Running'),
  (pod) => Number(isReady(pod)),
  (pod) => Number(pod.metadata.annotations?.['controller.kubernetes.io/pod-deletion-cost']) || 0,
  (pod) => -readySince(pod) || 0,
]

/** The order in which to delete surplus pods. */
export const leastUsefulFirst = (a: Pod, b: Pod): number =>
  merits.map((merit) => merit(a) - merit(b)).find(Boolean) ?? oldestFirst(b, a)

export function podFrom(owner: KubeObject, { metadata, spec }: Template): ManifestOf<typeof Pod> {
  const { name, namespace } = owner.metadata
  const { labels, annotations, finalizers } = metadata ?? {}
  const ownerReferences = [controlledBy(owner)]
  return {
    metadata: { namespace, generateName: `${name}-`, labels, annotations, finalizers, ownerReferences },
    spec,
  }
}

/** Makes pods until one is refused. It reports the refusal in an Event, and resolves to it. */
export async function createPods(
  context: ActorContext,
  events: Recorder,
  owner: KubeObject,
  pods: readonly ManifestOf<typeof Pod>[],
): Promise<ApiError | undefined> {
  try {
    for (const pod of pods) await context.client.create(Pod, pod)
  } catch (error) {
    if (!(error instanceof ApiError)) throw error
    if (error.details?.causes?.some(({ reason }) => reason === 'NamespaceTerminating')) return
    await events.warn(owner, 'FailedCreate', `Error creating: ${error.message}`)
    return error
  }
}

const withSortedKeys = (_: string, value: unknown): unknown =>
  isFields(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value

/** A hash that looks like Kubernetes' own. Its value differs, since that comes from Go's layout of the template. */
export function hashOf(template: Template, collisions = 0): string {
  const text = `${JSON.stringify(template, withSortedKeys)}${collisions}`
  let hash = 0x811c9dc5
  for (let index = 0; index < text.length; index++)
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193)
  return String(hash >>> 0).replace(/\d/g, (digit) => '456789bcdf'.charAt(Number(digit)))
}
