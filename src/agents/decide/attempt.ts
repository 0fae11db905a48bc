import { childrenCreatedOnce } from '../../index.js'
import { Job } from '../../kube/kinds.js'
import type { Step } from '../resources/run-spec.js'
import { isFinished, type AgentRun } from '../resources/run.js'
import { childName, jobNameLabel, labelsFor } from './names.js'

/** One attempt at one step, with at most one Job. A run of the `job` runtime can have several too. */
export interface Attempt {
  step: Step | undefined
  /** The step's index, from 0. */
  index: number
  /** The attempt's number within its step, from 1. */
  number: number
  jobName: string
  specName: string
  inputsName: string
  logName: string
}

export const stepsOf = ({ spec }: AgentRun): Step[] =>
  (spec.runtime.type === 'workflow' && spec.workflow?.steps) || []

export function attemptAt(run: AgentRun, index: number, number: number): Attempt {
  const step = stepsOf(run)[index]
  const suffix = step ? `step-${index + 1}-attempt-${number}` : number > 1 ? String(number) : undefined
  return {
    step,
    index,
    number,
    jobName: childName(run, step ? undefined : 'job', suffix),
    specName: childName(run, 'spec', suffix),
    inputsName: childName(run, 'inputs', suffix),
    logName: childName(run, 'log', suffix),
  }
}

const replacedJobsOf = ({ status }: AgentRun): number => (status?.disruptions ?? 0) + (status?.retries ?? 0)

/** The attempt that is under way, or is next. It follows from the stored status alone, so a crash cannot change it. */
export function currentAttempt(run: AgentRun): Attempt {
  if (stepsOf(run).length === 0) return attemptAt(run, 0, 1 + replacedJobsOf(run))
  const steps = run.status?.workflow?.steps ?? []
  const unfinished = steps.findIndex(({ phase }) => phase !== 'Succeeded')
  const index = unfinished < 0 ? Math.max(0, steps.length - 1) : unfinished
  const { phase, attempt = 0 } = steps[index] ?? {}
  return attemptAt(run, index, phase === 'Retrying' ? attempt + 1 : Math.max(1, attempt))
}

export const isUnderWay = (run: AgentRun, { jobName }: Pick<Attempt, 'jobName'>): boolean =>
  !isFinished(run) && !run.status?.push && currentAttempt(run).jobName === jobName

/** The attempts that have been given a Job, in order. */
export function attemptsOf(run: AgentRun): Attempt[] {
  const counts = run.status?.workflow?.steps.map(({ attempt = 0 }) => attempt) ?? [currentAttempt(run).number]
  const created = jobNamesOf(run)
  return counts
    .flatMap((count, index) => Array.from({ length: count }, (_, at) => attemptAt(run, index, at + 1)))
    .filter(({ jobName }) => created.has(jobName))
}

/** Whether status has ever shown this Job as the run's. */
export const wasObserved = (run: AgentRun, name: string): boolean =>
  run.status?.runtimeRef?.name === name ||
  attemptsOf(run).some(
    ({ jobName, step, number }) => jobName === name && (step !== undefined || number <= replacedJobsOf(run)),
  )

export const podSelectorOf = (run: AgentRun, jobName: string): Record<string, string> => ({
  ...labelsFor({ 'agent-run': run.metadata.name }),
  [jobNameLabel]: jobName,
})

/** The names of the Jobs that have been created for the run. */
export function jobNamesOf(run: AgentRun): Set<string> {
  const created = childrenCreatedOnce(run, Job)
  return new Set(run.status?.runtimeRef ? [...created, run.status.runtimeRef.name] : created)
}
