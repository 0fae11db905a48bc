import { type Failure, type Limit, type Result, type StatusUpdate } from '../../index.js'
import { messageOf } from '../../observe/index.js'
import { Agent } from '../resources/definitions.js'
import { qualified } from '../resources/fields.js'
import {
  activePhase,
  hasStarted,
  isFinished,
  isTemplate,
  wantsToRun,
  type AgentRun,
} from '../resources/run.js'
import type { Settings } from '../settings.js'
import { accessStatus } from './access.js'
import { resultFor } from './advance.js'
import { conditionsFor, ownConditions, type RunState } from './conditions.js'

// Decisions that need only the stored run: limits, templates, controller errors and finished runs.

const pools = {
  perAgent: ({ metadata, spec }: AgentRun) => `agent:${metadata.namespace}/${spec.agentRef.name}`,
  perNamespace: ({ metadata }: AgentRun) => `namespace:${metadata.namespace}`,
  cluster: () => 'cluster',
}

/** A run that will start nothing is exempt, so a cancel never waits in the queue. */
export const limitsFor = ({ concurrency }: Settings): Limit<AgentRun>[] =>
  (['perAgent', 'perNamespace', 'cluster'] as const).map((scope) => ({
    pool: (run) => (wantsToRun(run) ? pools[scope](run) : undefined),
    max: (run, cached) =>
      (scope === 'perAgent' ? cached(Agent, run.spec.agentRef.name)?.spec.maxConcurrentRuns : undefined) ??
      concurrency[scope],
    holds: hasStarted,
    wants: (run) => wantsToRun(run) && !hasStarted(run),
  }))

/** The result for a run that is a template, or has just stopped being one. */
export function asTemplate(run: AgentRun): Result<AgentRun> | undefined {
  const result = (runState: RunState): Result<AgentRun> => ({
    ...resultFor(runState),
    status: { ...runState, ...accessStatus(run), conditions: conditionsFor(runState, false) },
  })
  if (isTemplate(run))
    return result({ phase: 'Template', reason: 'Template', message: 'A template is never started' })
  // Leaving the phase makes the spec immutable, which must be so before anything starts.
  if (run.status?.phase !== 'Template') return undefined
  return { ...result({ phase: 'Pending', reason: 'Queued', message: 'Joining the queue' }), requeueAfter: 0 }
}

/** The status of a run that is parked or whose reconcile failed. A controller error never ends a run. */
export function onFailure(run: AgentRun, failure: Failure): StatusUpdate<AgentRun> | undefined {
  if (isFinished(run) || isTemplate(run)) return undefined
  const { parkedBy } = failure
  const message = failure.message + whatIsFull(failure)
  const blocked = failure.class === 'Capacity'
  const reason = blocked ? (parkedBy === 'limit' ? 'ConcurrencyLimit' : 'QuotaExceeded') : failure.reason
  const phase = activePhase(run)
  const warning = run.status?.conditions?.find(({ type }) => type === 'Warning')
  const conditions = conditionsFor({ phase, reason, message, blocked }, hasStarted(run), warning)
  return { phase, reason, message, conditions, ...accessStatus(run) }
}

/** The limit, and not the use, so that the message does not change with every refusal. */
function whatIsFull({ parkedBy, error }: Failure): string {
  const limited = parkedBy === 'quota' && /\blimited: ([^\s)]+)/.exec(messageOf(error))?.[1]
  return limited ? `: the ResourceQuota is full at ${limited}` : ''
}

/** The result for a finished run. Its conditions are sent again to keep their observedGeneration current. */
export function finishedResult({ status = {} }: AgentRun): Result<AgentRun> {
  const { phase = 'Failed', reason = phase, message = '' } = status
  return {
    ...resultFor({ phase, reason, message }),
    status: { conditions: ownConditions(status.conditions) },
  }
}

/** How long until a run that finished at `finishedAt` is deleted. `undefined` means never. */
export function timeToLive(
  { metadata, spec }: AgentRun,
  finishedAt: string | undefined,
  settings: Settings,
  now: number,
): number | undefined {
  const seconds = spec.ttlSecondsAfterFinished ?? settings.retentionSeconds
  if (!finishedAt || seconds === 0 || metadata.annotations?.[qualified('retain')] === 'true') return undefined
  return Math.max(0, Date.parse(finishedAt) + seconds * 1000 - now)
}
