// What a PodDisruptionBudget means for an eviction.
import { ApiError } from '../../failure/api-error.js'
import { difference } from '../../kube/json.js'
import type { Pod, PodDisruptionBudget } from '../../kube/kinds.js'
import { secondTime } from '../../kube/time.js'
import { hasPodEnded } from '../../workloads/pods.js'
import { trueCondition } from '../../workloads/standings.js'
import type { Call } from './call.js'
import type { Stored } from './objects/types.js'
import { administrator } from './rbac.js'
import { routeOf } from './route.js'
import { selects } from './selection.js'
import { builtInType } from './served.js'
import { refusal, storageError } from './statuses.js'
import type { Steps } from './steps.js'
import { write } from './write.js'

type Status = NonNullable<PodDisruptionBudget['status']>

const resource = 'poddisruptionbudgets.policy'

export const noStatus: Status = {
  currentHealthy: 0,
  desiredHealthy: 0,
  disruptionsAllowed: 0,
  expectedPods: 0,
}

/** An empty selector covers each pod, and a missing one none. */
export const covers = ({ spec }: PodDisruptionBudget, pod: Pod): boolean =>
  Boolean(spec?.selector) && selects(spec?.selector, pod.metadata.labels)

/** The status with the condition that follows from it, or from a failure to count the pods. */
export function withAllowance(status: Status, timestamp: string, failure?: string): Status {
  const type = 'DisruptionAllowed'
  const isAllowed = status.disruptionsAllowed > 0
  const value = isAllowed ? 'True' : 'False'
  const { conditions = [] } = status
  const earlier = conditions.find((each) => each.type === type)
  const condition = {
    type,
    status: value,
    reason: failure ? 'SyncFailed' : isAllowed ? 'SufficientPods' : 'InsufficientPods',
    message: failure ?? '',
    ...(status.observedGeneration && { observedGeneration: status.observedGeneration }),
    lastTransitionTime: earlier?.status === value ? earlier.lastTransitionTime : timestamp,
  }
  return {
    ...status,
    conditions: earlier
      ? conditions.with(conditions.indexOf(earlier), condition)
      : [...conditions, condition],
  }
}

const violation = (why: string, retryAfterSeconds?: number): ApiError =>
  refusal({
    code: 429,
    message: "Cannot evict pod as it would violate the pod's disruption budget.",
    details: {
      causes: [{ reason: 'DisruptionBudget', message: `The disruption budget ${why}` }],
      retryAfterSeconds,
    },
  })

/** Takes one disruption from the pod's budget, if it has one, or refuses the eviction. */
export function* spendBudget(call: Call, pod: Pod, isDryRun: boolean): Steps<void> {
  if (hasPodEnded(pod) || pod.status?.phase === 'Pending' || pod.metadata.deletionTimestamp) return
  const all = call.store.list(resource, pod.metadata.namespace) as (Stored & PodDisruptionBudget)[]
  const [budget, second] = all.filter((each) => covers(each, pod))
  if (!budget) return
  if (second)
    throw storageError(
      'This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.',
    )
  const { metadata, spec, status = noStatus } = budget
  const { currentHealthy, desiredHealthy, disruptionsAllowed, observedGeneration = 0 } = status
  const maySpareUnready =
    spec?.unhealthyPodEvictionPolicy === 'AlwaysAllow' ||
    (desiredHealthy > 0 && currentHealthy >= desiredHealthy)
  if (maySpareUnready && !trueCondition(pod, 'Ready')) return
  if (observedGeneration < (metadata.generation ?? 0))
    throw violation(`${metadata.name} is still being processed by the server.`, 10)
  if (disruptionsAllowed <= 0)
    throw violation(
      `${metadata.name} needs ${desiredHealthy} healthy pods and has ${currentHealthy} currently`,
    )
  if (isDryRun) return

  const timestamp = secondTime(call.options.clock.now())
  const disruptedPods = { ...status.disruptedPods, [pod.metadata.name]: timestamp }
  const spent = { ...status, disruptionsAllowed: disruptionsAllowed - 1, disruptedPods }
  try {
    yield* writeStatus(call, budget, withAllowance(spent, timestamp))
  } catch (error) {
    if (!(error instanceof ApiError && error.code === 409)) throw error
    // While a webhook was called, another eviction may have taken the last disruption.
    yield* spendBudget(call, pod, isDryRun)
  }
}

/** The server writes it as a client of its own. */
function* writeStatus(call: Call, budget: PodDisruptionBudget, status: Status): Steps<void> {
  const { namespace, name, resourceVersion } = budget.metadata
  const request: Call['request'] = {
    method: 'PATCH',
    path: `/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets/${name}/status?fieldManager=kube-apiserver`,
    contentType: 'application/merge-patch+json',
    body: { metadata: { resourceVersion }, status: difference(budget.status ?? {}, status) },
    timeoutMs: call.request.timeoutMs,
  }
  const type = builtInType(resource)
  yield* write({ ...call, request, route: routeOf(request), user: administrator, type, resource }, 'patch')
}
