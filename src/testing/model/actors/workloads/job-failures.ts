// What a Job makes of its pods' failures.
import type { Job, Pod } from '../../../../kube/kinds.js'
import { containersOf } from '../../../../workloads/images.js'
import { hasPodEnded } from '../../../../workloads/pods.js'

export interface Verdict {
  reason: string
  message: string
}

/** Unless a Job waits for its pods to stop, a pod fails as soon as it is deleted. */
export function hasFailed({ spec }: Job, { metadata, status }: Pod): boolean {
  if (status?.phase === 'Failed') return true
  return (
    spec?.podReplacementPolicy !== 'Failed' &&
    Boolean(metadata.deletionTimestamp) &&
    status?.phase !== 'Succeeded'
  )
}

/** What the first rule of the pod failure policy that matches a failed pod says. */
export function ruleFor({ spec }: Job, pod: Pod): { action: string; message: string } | undefined {
  const name = `${pod.metadata.namespace}/${pod.metadata.name}`
  const { containerStatuses = [], initContainerStatuses = [], conditions = [] } = pod.status ?? {}
  for (const [index, { action, onExitCodes, onPodConditions }] of (
    spec?.podFailurePolicy?.rules ?? []
  ).entries()) {
    const rule = `matching ${action} rule at index ${index}`
    for (const container of onExitCodes ? [...containerStatuses, ...initContainerStatuses] : []) {
      const { operator, values, containerName = container.name } = onExitCodes ?? {}
      const code = container.state?.terminated?.exitCode
      if (code && containerName === container.name && values?.includes(code) === (operator === 'In'))
        return {
          action,
          message: `Container ${container.name} for pod ${name} failed with exit code ${code} ${rule}`,
        }
    }
    const condition = conditions.find(({ type, status }) =>
      onPodConditions?.some((pattern) => pattern.type === type && pattern.status === status),
    )
    if (condition) return { action, message: `Pod ${name} has condition ${condition.type} ${rule}` }
  }
}

export function policyVerdict(job: Job, failedPods: readonly Pod[]): Verdict | undefined {
  const rule = failedPods.map((pod) => ruleFor(job, pod)).find((each) => each?.action === 'FailJob')
  return rule && { reason: 'PodFailurePolicy', message: rule.message }
}

/** The restarts of a pod's containers count too, if the kubelet is the one that tries again. */
export function backoffVerdict({ spec }: Job, failed: number, pods: readonly Pod[]): Verdict | undefined {
  const limit = spec?.backoffLimit ?? 6
  const restarts = pods
    .filter((pod) => pod.spec?.restartPolicy === 'OnFailure' && !hasPodEnded(pod))
    .flatMap(containersOf)
    .reduce((total, { restartCount }) => total + restartCount, 0)
  if (failed > limit || restarts >= Math.max(1, limit))
    return { reason: 'BackoffLimitExceeded', message: 'Job has reached the specified backoff limit' }
}

export const deadlineVerdict: Verdict = {
  reason: 'DeadlineExceeded',
  message: 'Job was active longer than specified deadline',
}
