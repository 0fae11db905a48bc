// The HorizontalPodAutoscaler controller of a cluster that serves no metrics.
import { equal } from '../../../kube/json.js'
import { resourceName } from '../../../kube/kind.js'
import { HorizontalPodAutoscaler, Pod } from '../../../kube/kinds.js'
import { compileSelector } from '../../../kube/selector.js'
import { NotModelled } from '../objects/types.js'
import type { ActorContext } from './context.js'
import { groupOf, isScalable, readScale, typeNamedBy, writeScale, type Scale } from './scales.js'

type Autoscaler = HorizontalPodAutoscaler
type Status = NonNullable<Autoscaler['status']>
type Metric = NonNullable<NonNullable<Autoscaler['spec']>['metrics']>[number]
type Condition = [type: string, status: 'True' | 'False', reason: string, message: string]

/** What one look at an autoscaler comes to. */
interface Outcome {
  status: Status
  /** Resolves to the response's code. */
  rescale?: () => Promise<number>
}

/** Kubernetes first looks at an autoscaler this long after its creation, and then as often. */
const periodMs = 15_000

/** Keeps each target within its bounds, and says in the status that there are no metrics. */
export function runAutoscalers(context: ActorContext): void {
  /** By uid, the time of the next look. Only a look that would change something is waited for. */
  const looks = new Map<string, number | undefined>()
  const queue = context.queueOf('autoscaler', HorizontalPodAutoscaler, async (autoscaler) => {
    try {
      return await sync(autoscaler)
    } catch (error) {
      if (!(error instanceof NotModelled)) throw error
      context.notModelled(error.message)
    }
  })

  context.on(HorizontalPodAutoscaler, ({ object: { metadata }, after }) => {
    if (after) looks.set(metadata.uid, looks.get(metadata.uid))
    else looks.delete(metadata.uid)
    queue.add(metadata)
  })
  context.onAny(({ object: { kind, metadata } }) => {
    if (looks.size === 0) return
    for (const { spec, metadata: address } of context.list(HorizontalPodAutoscaler, metadata.namespace))
      if (spec?.scaleTargetRef.kind === kind && spec.scaleTargetRef.name === metadata.name) queue.add(address)
  })

  async function sync(autoscaler: Autoscaler): Promise<number | void> {
    const { uid, creationTimestamp = '' } = autoscaler.metadata
    const now = context.clock.now()
    const { status, rescale } = outcomeOf(context, autoscaler)
    const isNeeded = rescale !== undefined || !equal(status, autoscaler.status)
    const next = now + periodMs - ((now - new Date(creationTimestamp).getTime()) % periodMs)
    const due = looks.get(uid) ?? next
    looks.set(uid, isNeeded && due > now ? due : undefined)
    if (!isNeeded) return
    if (due > now) return due
    const code = (await rescale?.()) ?? 200
    // The change of the target has queued its autoscaler again.
    if (code === 404 || code === 409) return
    if (code !== 200) throw new NotModelled('a HorizontalPodAutoscaler whose change of scale is refused')
    await context.setStatus(HorizontalPodAutoscaler, autoscaler, status)
  }
}

function outcomeOf(context: ActorContext, autoscaler: Autoscaler): Outcome {
  const { metadata, spec, status: earlier = { desiredReplicas: 0 } } = autoscaler
  if (!spec) return { status: earlier }
  const { scaleTargetRef: target, minReplicas = 1, maxReplicas, metrics = [] } = spec
  const statusWith = (fields: object, ...changes: Condition[]): Status => ({
    ...earlier,
    ...fields,
    conditions: changedConditions(earlier, changes, context.timestamp),
  })
  const unreadable = (why: string): Outcome => {
    const message = `the HPA controller was unable to get the target's current scale: ${why}`
    return { status: statusWith({}, ['AbleToScale', 'False', 'FailedGetScale', message]) }
  }

  const type = typeNamedBy(context, target)
  if (!type) return unreadable(`no matches for kind "${target.kind}" in group "${groupOf(target)}"`)
  if (!isScalable(type))
    throw new NotModelled(`a HorizontalPodAutoscaler for a ${type.kind}, which has no scale`)
  const scale = readScale(context, type, metadata.namespace, target.name)
  if (!scale) return unreadable(`${resourceName(type)} "${target.name}" not found`)

  const current = { currentReplicas: scale.replicas || undefined, currentMetrics: null }
  const read: Condition = [
    'AbleToScale',
    'True',
    'SucceededGetScale',
    "the HPA controller was able to get the target's current scale",
  ]
  if (scale.replicas === 0) {
    const message = 'scaling is disabled since the replica count of the target is zero'
    return {
      status: statusWith({ ...current, desiredReplicas: 0 }, read, [
        'ScalingActive',
        'False',
        'ScalingDisabled',
        message,
      ]),
    }
  }
  const replicas = Math.min(maxReplicas, Math.max(minReplicas, scale.replicas))
  if (replicas !== scale.replicas) {
    const message = `the HPA controller was able to update the target scale to ${replicas}`
    const fields = { ...current, desiredReplicas: replicas, lastScaleTime: context.timestamp }
    return {
      status: statusWith(fields, ['AbleToScale', 'True', 'SucceededRescale', message]),
      rescale: () => writeScale(context, type, scale, replicas),
    }
  }

  refuseUnclearPods(context, autoscaler, scale)
  // The condition tells of the first metric only.
  const [first] = metrics
  const message = `the HPA was unable to compute the replica count: ${whyMissing(first, metadata.namespace)}`
  const fields = { ...current, currentMetrics: metrics.map(() => ({ type: '' })) }
  return {
    status: statusWith(fields, read, ['ScalingActive', 'False', `FailedGet${first?.type}Metric`, message]),
  }
}

function changedConditions(
  { conditions = [] }: Status,
  changes: Condition[],
  timestamp: string,
): Status['conditions'] {
  const byType = new Map(conditions.map((each) => [each.type, each]))
  for (const [type, status, reason, message] of changes) {
    const earlier = byType.get(type)
    const lastTransitionTime = earlier?.status === status ? earlier.lastTransitionTime : timestamp
    byType.set(type, { type, status, reason, message, lastTransitionTime })
  }
  return [...byType.values()]
}

/** Kubernetes stops before it asks for metrics, unless the pods are this autoscaler's alone. */
function refuseUnclearPods(context: ActorContext, { metadata }: Autoscaler, { selector }: Scale): void {
  if (!selector) throw new NotModelled('a HorizontalPodAutoscaler whose target has no selector')
  for (const { spec, metadata: other } of context.list(HorizontalPodAutoscaler, metadata.namespace)) {
    if (!spec || other.uid === metadata.uid) continue
    const type = typeNamedBy(context, spec.scaleTargetRef)
    const theirs = type && readScale(context, type, other.namespace, spec.scaleTargetRef.name)?.selector
    if (!theirs) continue
    const both = compileSelector(`${selector},${theirs}`)
    if (context.list(Pod, metadata.namespace).some((pod) => both.matches(pod.metadata.labels)))
      throw new NotModelled('two HorizontalPodAutoscalers for one pod')
  }
}

function whyMissing(metric: Metric | undefined, namespace: string | undefined): string {
  const { pods, external } = metric ?? {}
  const resource = metric?.resource ?? metric?.containerResource
  const unserved = (api: string, what: string) =>
    `unable to fetch metrics from ${api} metrics API: the server could not find the requested resource (get ${what}.metrics.k8s.io)`
  if (resource) {
    const { name, target } = resource
    const measure = target.averageValue === undefined ? 'utilization' : 'usage'
    return `failed to get ${name} ${measure}: unable to get metrics for resource ${name}: ${unserved('resource', 'pods')}`
  }
  if (pods)
    return `unable to get metric ${pods.metric.name}: unable to fetch metrics from custom metrics API: no custom metrics API (custom.metrics.k8s.io) registered`
  if (external && !external.metric.selector) {
    const { name } = external.metric
    return `unable to get external metric ${namespace}/${name}/nil: ${unserved('external', `${name}.external`)}`
  }
  throw new NotModelled(`a HorizontalPodAutoscaler with this ${metric?.type} metric`)
}
