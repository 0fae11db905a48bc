import { equal } from '../../../../kube/json.js'
import type { CronJob, Job } from '../../../../kube/kinds.js'
import { compileSelector } from '../../../../kube/selector.js'
import type { Problems } from '../errors.js'
import { emptyPartsOf } from '../empty-parts.js'
import { specOf, type Strategy } from '../strategy.js'
import { checkImmutable, checkNotNegative, checkSelector } from './checks.js'
import { checkTemplate, type Template } from './pod-spec.js'

type JobSpec = NonNullable<Job['spec']>

const uidLabel = 'batch.kubernetes.io/controller-uid'

const generatedLabels = ({ metadata: { uid, name = '' } }: Job): Record<string, string> => ({
  [uidLabel]: uid,
  'batch.kubernetes.io/job-name': name,
  'controller-uid': uid,
  'job-name': name,
})

/** A Job without labels shares those of its template, even an empty map of them. */
function sharesLabels(job: Job): boolean {
  const given = job.spec?.template.metadata?.labels
  return (
    job.metadata.labels === given &&
    (given !== undefined || emptyPartsOf(job).includes('spec.template.metadata.labels'))
  )
}

function withSelector(object: Job): Job {
  const { metadata, spec } = object
  if (!spec || spec.manualSelector) return object
  const given = spec.template.metadata?.labels
  const labels = { ...generatedLabels(object), ...given }
  return {
    ...object,
    metadata: sharesLabels(object) ? { ...metadata, labels } : metadata,
    spec: {
      ...spec,
      selector: {
        ...spec.selector,
        matchLabels: { [uidLabel]: metadata.uid, ...spec.selector?.matchLabels },
      },
      template: { ...spec.template, metadata: { ...spec.template.metadata, labels } },
    },
  }
}

function checkJobSpec(spec: JobSpec, field: string, problems: Problems): void {
  checkNotNegative(
    spec,
    ['parallelism', 'completions', 'activeDeadlineSeconds', 'backoffLimit', 'ttlSecondsAfterFinished'],
    field,
    problems,
  )
  if (spec.completionMode === 'Indexed' && spec.completions === undefined)
    problems.required(`${field}.completions`, 'when completion mode is Indexed')
  for (const name of ['backoffLimitPerIndex', 'maxFailedIndexes', 'successPolicy'] as const)
    if (spec[name] !== undefined && spec.completionMode !== 'Indexed')
      problems.invalid(`${field}.${name}`, spec[name], 'requires indexed completion mode')
  if (spec.managedBy?.includes('/') === false)
    problems.invalid(
      `${field}.managedBy`,
      spec.managedBy,
      'must be a domain-prefixed path (such as "acme.io/foo")',
    )
  checkTemplate(spec.template, `${field}.template`, problems)
  const [policy, path] = [spec.template.spec?.restartPolicy, `${field}.template.spec.restartPolicy`]
  if (policy === 'Always') problems.required(path, 'valid values: "OnFailure", "Never"')
  else if (policy !== 'Never' && policy !== 'OnFailure')
    problems.unsupported(path, policy, ['OnFailure', 'Never'])
  else if (spec.podFailurePolicy && policy !== 'Never')
    problems.invalid(path, policy, 'only "Never" is supported when podFailurePolicy is specified')
}

function checkGeneratedSelector(object: Job, { selector, template }: JobSpec, problems: Problems): void {
  const [labels = {}, wanted] = [template.metadata?.labels, generatedLabels(object)]
  for (const [key, value] of Object.entries(wanted))
    if (labels[key] === undefined)
      problems.required(`spec.template.metadata.labels[${key}]`, `must be '${value}'`)
    else if (labels[key] !== value)
      problems.invalid(`spec.template.metadata.labels[${key}]`, labels, `must be '${value}'`)
  if (selector && !compileSelector(selector).matches(wanted))
    problems.invalid('spec.selector', selector, '`selector` not auto-generated')
}

/** What cannot change even while a Job has never been resumed. */
const withoutScheduling = ({ metadata, spec }: Template): object => ({
  metadata: { ...metadata, labels: undefined, annotations: undefined },
  spec: {
    ...spec,
    nodeSelector: undefined,
    tolerations: undefined,
    schedulingGates: undefined,
    affinity: { ...spec?.affinity, nodeAffinity: undefined },
  },
})

function checkJobUpdate(spec: JobSpec, before: JobSpec, hasStarted: boolean, problems: Problems): void {
  if (spec.completionMode !== 'Indexed')
    checkImmutable(spec.completions, before.completions, 'spec.completions', problems)
  else if (spec.completions !== before.completions && spec.completions !== spec.parallelism)
    problems.invalid(
      'spec.completions',
      spec.completions,
      'can only be modified in tandem with spec.parallelism',
    )
  for (const name of [
    'selector',
    'completionMode',
    'podFailurePolicy',
    'backoffLimitPerIndex',
    'managedBy',
    'successPolicy',
  ] as const)
    checkImmutable(spec[name], before[name], `spec.${name}`, problems)
  const fixedPart = before.suspend && !hasStarted ? withoutScheduling : (template: Template) => template
  if (!equal(fixedPart(spec.template), fixedPart(before.template)))
    problems.invalid('spec.template', spec.template, 'field is immutable')
}

function checkJobStatus({ status = {}, spec }: Job, problems: Problems, { status: before = {} }: Job): void {
  const holds = (type: string, { conditions } = status) =>
    conditions?.some((each) => each.type === type && each.status === 'True') === true
  const refuse = (detail: string) => problems.invalid('status.conditions', status.conditions, detail)
  const [isComplete, isFailed] = [holds('Complete'), holds('Failed')]
  checkNotNegative(status, ['active', 'succeeded', 'failed', 'ready', 'terminating'], 'status', problems)
  if (isComplete && isFailed) refuse('cannot set Complete=True and Failed=true conditions')
  if (isFailed && !holds('FailureTarget'))
    refuse('cannot set Failed=True condition without the FailureTarget=true condition')
  if (isComplete && !holds('SuccessCriteriaMet'))
    refuse('cannot set Complete=True condition without the SuccessCriteriaMet=true condition')
  for (const type of ['Complete', 'Failed', 'FailureTarget'])
    if (holds(type, before) && !holds(type)) refuse(`cannot disable the terminal ${type}=True condition`)
  if (isComplete && !status.completionTime)
    problems.required('status.completionTime', 'completionTime is required for Complete jobs')
  if (!isComplete && status.completionTime)
    problems.invalid(
      'status.completionTime',
      status.completionTime,
      'cannot set completionTime when there is no Complete=True condition',
    )
  if ((isComplete || isFailed) && status.active)
    problems.invalid('status.active', status.active, 'active>0 is invalid for finished job')
  if ((isComplete || isFailed) && !status.startTime && !(spec?.suspend && spec.completions === 0))
    problems.required('status.startTime', 'startTime is required for finished job')
  if (
    (status.ready ?? 0) > (status.active ?? 0) &&
    (status.ready !== before.ready || status.active !== before.active)
  )
    problems.invalid('status.ready', status.ready, 'cannot set more ready pods than active')
  for (const name of spec?.completionMode === 'Indexed'
    ? (['failed'] as const)
    : (['failed', 'succeeded'] as const))
    if ((status[name] ?? 0) < (before[name] ?? 0))
      problems.invalid(`status.${name}`, status[name] ?? 0, `cannot decrease the ${name} counter`)
}

export const job: Strategy<Job> = {
  generation: specOf,
  create: withSelector,
  storedWithout(job) {
    const { metadata, spec } = job
    const getsLabels = spec?.template.metadata?.labels !== undefined || !spec?.manualSelector
    return getsLabels && !metadata.labels && !sharesLabels(job) ? ['metadata.labels'] : []
  },
  check(object, problems, current) {
    const { spec } = object
    if (!spec || (spec === current?.spec && object.metadata.uid === current.metadata.uid)) return
    checkJobSpec(spec, 'spec', problems)
    if (!spec.selector) problems.required('spec.selector')
    if (checkSelector(spec.selector, 'spec.selector', problems)) {
      const labels = spec.template.metadata?.labels
      if (!spec.selector || !compileSelector(spec.selector).matches(labels))
        problems.invalid(
          'spec.template.metadata.labels',
          labels,
          '`selector` does not match template `labels`',
        )
      if (!spec.manualSelector && spec.selector) checkGeneratedSelector(object, spec, problems)
    }
    if (current?.spec) checkJobUpdate(spec, current.spec, current.status?.startTime !== undefined, problems)
  },
  checkStatus: checkJobStatus,
}

const scheduleRanges = [
  [0, 59],
  [0, 23],
  [1, 31],
  [1, 12],
  [0, 6],
] as const

function scheduleProblem(schedule: string): string | undefined {
  if (schedule.startsWith('@'))
    return /^@(yearly|annually|monthly|weekly|daily|midnight|hourly|every .+)$/.test(schedule)
      ? undefined
      : `unrecognized descriptor: ${schedule}`
  const parts = schedule
    .replace(/^(CRON_)?TZ=\S+/, '')
    .trim()
    .split(/\s+/)
  if (parts.length !== 5) return `expected exactly 5 fields, found ${parts.length}: [${parts.join(' ')}]`
  for (const [index, [least, most]] of scheduleRanges.entries()) {
    for (const bound of parts[index]?.split(',').flatMap((range) => range.replace(/\/\d+$/, '').split('-')) ??
      []) {
      if (/^[*?]$/.test(bound) || (index > 2 && /^[a-z]{3}$/i.test(bound))) continue
      if (!/^\d+$/.test(bound)) return `failed to parse int from ${bound}`
      if (Number(bound) > most) return `end of range (${bound}) above maximum (${most}): ${parts[index]}`
      if (Number(bound) < least)
        return `beginning of range (${bound}) below minimum (${least}): ${parts[index]}`
    }
  }
  return undefined
}

function isTimeZone(timeZone: string): boolean {
  try {
    new Intl.DateTimeFormat('en', { timeZone })
    return true
  } catch {
    return false
  }
}

export const cronJob: Strategy<CronJob> = {
  generation: specOf,
  check({ metadata: { name = '' }, spec }, problems, current) {
    if (!spec || spec === current?.spec) return
    if (!current && name.length > 52)
      problems.invalid('metadata.name', name, 'must be no more than 52 characters')
    const problem = spec.schedule && scheduleProblem(spec.schedule)
    if (problem) problems.invalid('spec.schedule', spec.schedule, problem)
    if (spec.timeZone !== undefined && !isTimeZone(spec.timeZone))
      problems.invalid('spec.timeZone', spec.timeZone, `unknown time zone ${spec.timeZone}`)
    if (!spec.schedule) problems.required('spec.schedule')
    checkNotNegative(
      spec,
      ['startingDeadlineSeconds', 'successfulJobsHistoryLimit', 'failedJobsHistoryLimit'],
      'spec',
      problems,
    )
    const template = spec.jobTemplate.spec
    if (template) checkJobSpec(template, 'spec.jobTemplate.spec', problems)
    if (template?.selector)
      problems.invalid(
        'spec.jobTemplate.spec.selector',
        template.selector,
        '`selector` will be auto-generated',
      )
  },
}
