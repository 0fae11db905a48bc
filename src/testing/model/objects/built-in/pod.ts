import { equal } from '../../../../kube/json.js'
import type { Pod } from '../../../../kube/kinds.js'
import type { Problems } from '../errors.js'
import { checkName, qualifiedName } from '../names.js'
import { specOf, type Strategy } from '../strategy.js'
import { NotModelled } from '../types.js'
import { amountOf, checkImmutable } from './checks.js'
import { timestamp } from './decode.js'
import { checkPodSpec, type PodSpec } from './pod-spec.js'

function qosClassOf({ containers, initContainers = [], resources }: PodSpec): string {
  const all = resources
    ? [resources]
    : [...(containers ?? []), ...initContainers].map((each) => each.resources)
  const amounts = all.flatMap((each) =>
    ['cpu', 'memory'].map((name) =>
      [each?.requests?.[name], each?.limits?.[name]].map((amount = '0') => amountOf(amount)),
    ),
  )
  if (amounts.flat().every((amount) => amount <= 0n)) return 'BestEffort'
  return amounts.every(([request, limit]) => limit && request === limit) ? 'Guaranteed' : 'Burstable'
}

const changeable = [
  '`spec.containers[*].image`',
  '`spec.initContainers[*].image`',
  '`spec.activeDeadlineSeconds`',
  '`spec.tolerations` (only additions to existing tolerations)',
  '`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)',
]

function checkUpdate(spec: PodSpec, before: PodSpec, problems: Problems): void {
  for (const list of ['containers', 'initContainers'] as const) {
    if (spec[list]?.length !== before[list]?.length)
      return problems.forbidden(`spec.${list}`, 'pod updates may not add or remove containers')
  }
  const [deadline, earlier] = [spec.activeDeadlineSeconds, before.activeDeadlineSeconds]
  if (earlier !== undefined && deadline === undefined)
    problems.invalid(
      'spec.activeDeadlineSeconds',
      null,
      'must not update from a positive integer to nil value',
    )
  if (Number(deadline) > Number(earlier))
    return problems.invalid(
      'spec.activeDeadlineSeconds',
      deadline,
      'must be less than or equal to previous value',
    )
  const isKept = (old: object) =>
    spec.tolerations?.some((each) =>
      equal({ ...each, tolerationSeconds: 0 }, { ...old, tolerationSeconds: 0 }),
    )
  if (before.tolerations?.every(isKept) === false)
    problems.forbidden(
      'spec.tolerations',
      'existing toleration can not be modified except its tolerationSeconds',
    )
  spec.schedulingGates?.forEach(({ name }, index) => {
    if (!before.schedulingGates?.some((gate) => gate.name === name))
      problems.forbidden(
        `spec.schedulingGates[${index}].name`,
        `only deletion is allowed, but found new scheduling gate '${name}'`,
      )
  })
  const fixedPart = (each: PodSpec) => ({
    ...each,
    containers: each.containers?.map((container) => ({ ...container, image: undefined })),
    initContainers: each.initContainers?.map((container) => ({ ...container, image: undefined })),
    activeDeadlineSeconds: undefined,
    tolerations: undefined,
    schedulingGates: undefined,
    ...(before.schedulingGates && { nodeSelector: undefined, affinity: undefined }),
  })
  if (!equal(fixedPart(spec), fixedPart(before)))
    problems.forbidden('spec', `pod updates may not change fields other than ${changeable.join()}`)
}

export const pod: Strategy<Pod> = {
  generation: specOf,
  keptInStatusWrite: ['metadata.deletionTimestamp', 'metadata.ownerReferences'],
  firstStatus: ({ spec }, context) => ({
    phase: 'Pending',
    qosClass: spec && qosClassOf(spec),
    conditions: spec?.schedulingGates && [
      {
        type: 'PodScheduled',
        status: 'False',
        reason: 'SchedulingGated',
        message: 'Scheduling is blocked due to non-empty scheduling gates',
        lastProbeTime: null,
        lastTransitionTime: timestamp(context.now()),
      },
    ],
  }),
  update(object, _current, _context, subresource) {
    if (subresource) throw new NotModelled(`the ${subresource} subresource of a pod`)
    return object
  },
  updateStatus: (object, { status }) => ({
    ...object,
    status: {
      qosClass: status?.qosClass,
      ...object.status,
      observedGeneration: object.status?.observedGeneration || status?.observedGeneration,
    },
  }),
  check({ spec }, problems, current) {
    if (!spec || spec === current?.spec) return
    checkPodSpec(spec, 'spec', problems)
    if (current?.spec) checkUpdate(spec, current.spec, problems)
    else if (spec.ephemeralContainers)
      problems.forbidden('spec.ephemeralContainers', 'cannot be set on create')
  },
  checkStatus({ status }, problems, current) {
    checkImmutable(status?.qosClass, current.status?.qosClass, 'status.qosClass', problems)
    status?.conditions?.forEach(({ type }, index) =>
      checkName(type, qualifiedName, `status.conditions[${index}].Type`, problems),
    )
  },
}
