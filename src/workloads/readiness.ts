import { groupOf, isOfKind, type Kind, type KubeObject } from '../kube/kind.js'
import * as kinds from '../kube/kinds.js'
import type { Standing } from '../resource/conditions.js'
import { jobReadiness } from './jobs.js'
import { podReadiness } from './pods.js'
import {
  daemonSetReadiness,
  deploymentReadiness,
  replicaSetReadiness,
  statefulSetReadiness,
} from './rollouts.js'
import { routeReadiness } from './routes.js'
import {
  conditionOf,
  isBehind,
  notObserved,
  ready,
  reconciling,
  sentence,
  stalled,
  trueCondition,
  type AnyCondition,
} from './standings.js'

interface AnyObject extends KubeObject {
  status?: { observedGeneration?: unknown; conditions?: AnyCondition[] }
}

type Rule = (object: KubeObject) => Standing | undefined

const ruleFor =
  <T extends KubeObject>(kind: Kind<T>, readiness: (object: T) => Standing): Rule =>
  (object) =>
    isOfKind(kind, object) ? readiness(object) : undefined

const ruleForGroups =
  (groups: RegExp, rule: Rule): Rule =>
  (object) =>
    groups.test(groupOf(object.apiVersion)) ? rule(object) : undefined

/** For kinds whose controller always reports the generation that it has seen. */
const onceObserved =
  <T extends AnyObject>(readiness: (object: T) => Standing) =>
  (object: T): Standing =>
    object.status?.observedGeneration === undefined ? notObserved : readiness(object)

const rules: Rule[] = [
  ruleFor(kinds.Deployment, onceObserved(deploymentReadiness)),
  ruleFor(kinds.StatefulSet, onceObserved(statefulSetReadiness)),
  ruleFor(kinds.DaemonSet, onceObserved(daemonSetReadiness)),
  ruleFor(kinds.ReplicaSet, onceObserved(replicaSetReadiness)),
  ruleFor(
    kinds.PodDisruptionBudget,
    onceObserved(() => ready('Observed')),
  ),
  ruleFor(kinds.Job, jobReadiness),
  ruleFor(kinds.Pod, podReadiness),
  ruleFor(kinds.PersistentVolumeClaim, ({ status }) => {
    if (status?.phase === 'Lost') return stalled('Lost', 'its volume is lost')
    return status?.phase === 'Bound' ? ready('Bound') : reconciling('Pending', 'not bound to a volume yet')
  }),
  ruleFor(kinds.Service, ({ spec, status }) =>
    spec?.type === 'LoadBalancer' && !status?.loadBalancer?.ingress?.length
      ? reconciling('NoAddress', 'its load balancer has no address yet')
      : ready('Exists'),
  ),
  ruleFor(kinds.CustomResourceDefinition, (crd) => {
    const names = conditionOf(crd, 'NamesAccepted')
    if (names?.status === 'False') return stalled(names.reason ?? 'NamesRefused', names.message)
    return trueCondition(crd, 'Established')
      ? ready('Established')
      : reconciling('Installing', 'not served yet')
  }),
  ruleFor(kinds.Node, byConditions),
  ruleFor(kinds.APIService, byConditions),
  ruleForGroups(/^gateway\.networking\.(x-)?k8s\.io$/, routeReadiness),
  ruleForGroups(/^(group)?snapshot\.storage\.k8s\.io$/, snapshotReadiness),
]

const builtInGroups = new Set(Object.values(kinds).map(({ group }) => group))

export const isCustom = ({ apiVersion }: KubeObject): boolean => !builtInGroups.has(groupOf(apiVersion))

/**
 * Whether an object of any kind is Ready, still Reconciling, or Stalled. It follows kstatus, but a Job is Ready only
 * when complete, a failed Pod is Stalled, a LoadBalancer needs an address, and an object that its controller has not
 * seen is not Ready.
 *
 * @example
 * const { state, message } = readinessOf(deployment) // 'Reconciling', '1 of 3 available'
 */
export function readinessOf(object: KubeObject): Standing {
  const { metadata, status }: AnyObject = object
  if (metadata.deletionTimestamp) return reconciling('Terminating', 'being deleted')
  if (isBehind(status?.observedGeneration, object)) return notObserved
  for (const rule of rules) {
    const standing = rule(object)
    if (standing) return standing
  }
  return isCustom(object) ? byConditions(object) : ready('Exists')
}

/** The readiness of a custom object whose kind has no status subresource, and so may never get a status. */
export function readinessWithoutSubresource(object: KubeObject): Standing {
  // Each write of such a status raises the generation, so none can ever have seen the present one.
  const standing = readinessOf({ ...object, metadata: { ...object.metadata, generation: undefined } })
  return [notObserved.reason, noReadyCondition.reason].includes(standing.reason) ? ready('Exists') : standing
}

interface Snapshot extends KubeObject {
  status?: { readyToUse?: boolean; error?: { message?: string } }
}

/** The snapshotter tries again after an error, so that is not final. */
function snapshotReadiness({ kind, status }: Snapshot): Standing {
  if (kind.endsWith('Class')) return ready('Exists')
  if (status?.readyToUse) return ready('ReadyToUse')
  return reconciling(
    status?.error ? 'SnapshotFailed' : 'Pending',
    sentence('not ready to use', status?.error?.message),
  )
}

const noReadyCondition = reconciling('NoReadyCondition', 'it has no Ready condition yet')

/** The first of these that an object has says whether it is ready. */
const readyTypes = ['Ready', 'Succeeded', 'Complete', 'Available', 'Programmed', 'Accepted']

function byConditions(object: AnyObject): Standing {
  const { status = {} } = object
  if (Object.keys(status ?? {}).length === 0) return notObserved
  // Anyone's kind may use the name for something else.
  if (!Array.isArray(status.conditions)) return ready('Observed')

  const failure = trueCondition(object, 'Stalled') ?? trueCondition(object, 'Failed')
  const progress = trueCondition(object, 'Reconciling')
  const decisive = failure ?? progress ?? readyTypes.map((type) => conditionOf(object, type)).find(Boolean)
  if (!decisive) {
    return status.observedGeneration === undefined ? noReadyCondition : ready('Observed')
  }
  if (isBehind(decisive.observedGeneration || undefined, object)) return notObserved

  const { type, reason, message } = decisive
  if (failure || (type === 'Succeeded' && decisive.status === 'False'))
    return stalled(reason || type, message)
  if (!progress && decisive.status === 'True') return ready(reason || type, message)
  return reconciling(reason || 'NotReady', message || `${type} is ${decisive.status}`)
}
