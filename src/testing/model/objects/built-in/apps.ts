import { equal, isFields } from '../../../../kube/json.js'
import type {
  ControllerRevision,
  DaemonSet,
  Deployment,
  ReplicaSet,
  StatefulSet,
} from '../../../../kube/kinds.js'
import { compileSelector, type LabelSelector } from '../../../../kube/selector.js'
import type { Problems } from '../errors.js'
import { dnsLabel } from '../names.js'
import { isEmpty } from '../sharing.js'
import { specOf, type Strategy } from '../strategy.js'
import {
  checkCountOrPercent,
  checkImmutable,
  checkNotGated,
  checkNotNegative,
  checkOneOf,
  checkSelector,
} from './checks.js'
import { checkClaimSpec } from './core.js'
import { templateGeneration } from './defaults.js'
import { checkTemplate, type Template } from './pod-spec.js'

interface Workload {
  selector: LabelSelector | null
  template?: Template
  replicas?: number
  minReadySeconds?: number
}

function checkWorkload(kind: string, spec: Workload, before: Workload | undefined, problems: Problems): void {
  const { selector, template = {} } = spec
  checkNotNegative(spec, ['replicas', 'minReadySeconds'], 'spec', problems)
  if (before && kind !== 'statefulset') checkImmutable(selector, before.selector, 'spec.selector', problems)
  if (selector === before?.selector && template === before.template) return
  if (!selector && kind !== 'daemonset') problems.required('spec.selector')
  if (selector && isEmpty(selector))
    problems.invalid('spec.selector', selector, `empty selector is invalid for ${kind}`)
  const isValid = checkSelector(selector, 'spec.selector', problems)
  if (!isValid && kind !== 'daemonset')
    return problems.invalid('spec.selector', selector, kind === 'statefulset' ? '' : 'invalid label selector')
  if (!selector || (isValid && !compileSelector(selector).matches(template.metadata?.labels)))
    problems.invalid(
      'spec.template.metadata.labels',
      template.metadata?.labels,
      '`selector` does not match template `labels`',
    )
  checkTemplate(template, 'spec.template', problems)
  const { restartPolicy, activeDeadlineSeconds } = template.spec ?? {}
  if (restartPolicy !== 'Always')
    problems.unsupported('spec.template.spec.restartPolicy', restartPolicy, ['Always'])
  if (activeDeadlineSeconds !== undefined)
    problems.forbidden(
      'spec.template.spec.activeDeadlineSeconds',
      `activeDeadlineSeconds in ${kind === 'daemonset' ? 'DaemonSet' : kind === 'statefulset' ? 'StatefulSet' : 'ReplicaSet'} is not Supported`,
    )
}

type Counts = Partial<
  Record<
    | 'replicas'
    | 'updatedReplicas'
    | 'readyReplicas'
    | 'availableReplicas'
    | 'fullyLabeledReplicas'
    | 'currentReplicas'
    | 'observedGeneration',
    number
  >
>

function checkCounts({ status = {} }: { status?: Counts }, problems: Problems): void {
  const parts = [
    'updatedReplicas',
    'fullyLabeledReplicas',
    'currentReplicas',
    'readyReplicas',
    'availableReplicas',
  ] as const
  const { replicas = 0, readyReplicas = 0, availableReplicas = 0 } = status
  checkNotNegative(status, ['replicas', 'observedGeneration', ...parts], 'status', problems)
  for (const name of parts)
    if ((status[name] ?? 0) > replicas)
      problems.invalid(`status.${name}`, status[name], 'cannot be greater than status.replicas')
  if (availableReplicas > readyReplicas)
    problems.invalid('status.availableReplicas', availableReplicas, 'cannot be greater than readyReplicas')
}

const isZero = (value: number | string | undefined): boolean => value === 0 || value === '0%'

export const deployment: Strategy<Deployment> = {
  // A Deployment's annotations are copied to its ReplicaSets.
  generation: ({ spec, metadata }) => [spec, metadata.annotations],
  keptInStatusWrite: ['metadata.labels'],
  check({ spec }, problems, current) {
    if (!spec || spec === current?.spec) return
    checkWorkload('deployment', spec, current?.spec, problems)
    const { type, rollingUpdate } = spec.strategy ?? {}
    const field = 'spec.strategy.rollingUpdate'
    if (type === 'RollingUpdate') {
      const { maxUnavailable, maxSurge } = rollingUpdate ?? {}
      checkCountOrPercent(maxUnavailable, `${field}.maxUnavailable`, problems)
      checkCountOrPercent(maxSurge, `${field}.maxSurge`, problems, false)
      if (isZero(maxUnavailable) && isZero(maxSurge))
        problems.invalid(`${field}.maxUnavailable`, maxUnavailable, 'may not be 0 when `maxSurge` is 0')
    } else if (type !== 'Recreate')
      problems.unsupported('spec.strategy', spec.strategy, ['Recreate', 'RollingUpdate'])
    else if (rollingUpdate)
      problems.forbidden(field, "may not be specified when strategy `type` is 'Recreate'")
    checkNotNegative(spec, ['revisionHistoryLimit', 'progressDeadlineSeconds'], 'spec', problems)
    if (Number(spec.progressDeadlineSeconds) <= (spec.minReadySeconds ?? 0))
      problems.invalid(
        'spec.progressDeadlineSeconds',
        spec.progressDeadlineSeconds,
        'must be greater than minReadySeconds',
      )
  },
  checkStatus: checkCounts,
}

export const replicaSet: Strategy<ReplicaSet> = {
  generation: specOf,
  check: ({ spec }, problems, current) => spec && checkWorkload('deployment', spec, current?.spec, problems),
  checkStatus: checkCounts,
}

const changeable = [
  'replicas',
  'ordinals',
  'template',
  'updateStrategy',
  'revisionHistoryLimit',
  'persistentVolumeClaimRetentionPolicy',
  'minReadySeconds',
]
const withoutChangeable = Object.fromEntries(changeable.map((name) => [name, undefined]))

export const statefulSet: Strategy<StatefulSet> = {
  nameRule: dnsLabel,
  generation: specOf,
  check({ spec }, problems, current) {
    if (!spec || spec === current?.spec) return
    // Each claim template gives the pods a volume.
    const { template, volumeClaimTemplates = [] } = spec
    const claims = volumeClaimTemplates.map(({ metadata }) => metadata?.name ?? '')
    const others = template.spec?.volumes?.filter(({ name }) => !claims.includes(name)) ?? []
    const volumes = [
      ...claims.map((name) => ({ name, persistentVolumeClaim: { claimName: name } })),
      ...others,
    ]
    const withClaims = { ...template, spec: template.spec && { ...template.spec, volumes } }
    checkWorkload('statefulset', { ...spec, template: withClaims }, current?.spec, problems)
    if (!current)
      volumeClaimTemplates.forEach((claim, index) =>
        checkClaimSpec(claim.spec, `spec.volumeClaimTemplates[${index}].spec`, problems),
      )
    for (const name of ['whenDeleted', 'whenScaled'] as const)
      checkOneOf(
        spec.persistentVolumeClaimRetentionPolicy?.[name],
        ['Retain', 'Delete'],
        `spec.persistentVolumeClaimRetentionPolicy.${name}`,
        problems,
      )
    const { type, rollingUpdate } = spec.updateStrategy ?? {}
    checkNotGated(rollingUpdate?.maxUnavailable, "a StatefulSet's maxUnavailable")
    if (type === 'RollingUpdate')
      checkNotNegative(rollingUpdate, ['partition'], 'spec.updateStrategy.rollingUpdate', problems)
    else if (type !== 'OnDelete')
      problems.invalid('spec.updateStrategy', spec.updateStrategy, "must be 'RollingUpdate' or 'OnDelete'")
    else if (rollingUpdate)
      problems.invalid(
        'spec.updateStrategy.rollingUpdate',
        rollingUpdate,
        "only allowed for updateStrategy 'RollingUpdate'",
      )
    if (current && !equal({ ...spec, ...withoutChangeable }, { ...current.spec, ...withoutChangeable })) {
      const names = changeable.map((name) => `'${name}'`)
      problems.forbidden(
        'spec',
        `updates to statefulset spec for fields other than ${names.slice(0, -1).join(', ')} and ${names.at(-1)} are forbidden`,
      )
    }
  },
  checkStatus: checkCounts,
}

const withTemplateGeneration = (object: DaemonSet, generation: number): DaemonSet => ({
  ...object,
  metadata: {
    ...object.metadata,
    annotations: { ...object.metadata.annotations, [templateGeneration]: String(generation) },
  },
})

const templateGenerationOf = ({ metadata }: DaemonSet): number =>
  Number(metadata.annotations?.[templateGeneration]) || 1

export const daemonSet: Strategy<DaemonSet> = {
  generation: specOf,
  create: (object) => withTemplateGeneration(object, templateGenerationOf(object)),
  update: (object, current) =>
    withTemplateGeneration(
      object,
      templateGenerationOf(current) + (equal(object.spec?.template, current.spec?.template) ? 0 : 1),
    ),
  updateStatus: (object, current) => withTemplateGeneration(object, templateGenerationOf(current)),
  check({ spec }, problems, current) {
    if (!spec || spec === current?.spec) return
    checkWorkload('daemonset', spec, current?.spec, problems)
    const { type, rollingUpdate: { maxSurge = 0, maxUnavailable = 0 } = {} } = spec.updateStrategy ?? {}
    if (type === 'RollingUpdate' && !isZero(maxSurge) && !isZero(maxUnavailable))
      problems.invalid(
        'spec.updateStrategy.rollingUpdate.maxSurge',
        maxSurge,
        'may not be set when maxUnavailable is non-zero',
      )
    if (type !== 'RollingUpdate' && type !== 'OnDelete')
      problems.unsupported('spec.updateStrategy', spec.updateStrategy, ['RollingUpdate', 'OnDelete'])
  },
}

export const controllerRevision: Strategy<ControllerRevision> = {
  check({ data, revision }, problems, current) {
    if (!data && !current) problems.required('data', 'data is mandatory')
    else if (!isFields(data) && !current) problems.required('data', 'data must be a valid JSON object')
    if (revision < 0) problems.invalid('revision', revision, 'must be greater than or equal to 0')
    if (current) checkImmutable(data, current.data, 'data', problems)
  },
}
