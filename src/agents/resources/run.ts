import { defineResource, type ObjectOf, type ValidationRule } from '../../index.js'
import { api, qualified } from './fields.js'
import { runSpec } from './run-spec.js'
import { runStatus } from './run-status.js'

// These rules are at the root, because they must read the status: a template never runs, so it may be edited.
const wasTemplate = "has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'Template'"

const immutable = (field: string): ValidationRule => {
  const [now, before] = [`self.spec.${field}`, `oldSelf.spec.${field}`]
  return {
    rule: `(${wasTemplate}) || (has(${now}) ? has(${before}) && ${now} == ${before} : !has(${before}))`,
    fieldPath: `.spec.${field}`,
    message: 'It cannot be changed. Create another run, and set spec.cancel to stop this one.',
  }
}

const cancelIsFinal: ValidationRule = {
  rule: `(${wasTemplate}) || !has(oldSelf.spec.cancel) || !oldSelf.spec.cancel || (has(self.spec.cancel) && self.spec.cancel)`,
  fieldPath: '.spec.cancel',
  message: 'It cannot be taken back. Create another run.',
}

/**
 * One piece of work for an Agent: a Job, or a workflow of Jobs in order.
 *
 * @example
 * await client.create(AgentRun, {
 *   metadata: { generateName: 'review-' },
 *   spec: {
 *     agentRef: { name: 'reviewer' },
 *     implementation: { inline: { text: 'Review the last commit.' } },
 *     runtime: { type: 'job' },
 *   },
 * })
 */
export const AgentRun = defineResource({
  ...api,
  kind: 'AgentRun',
  description: 'One piece of work for an Agent: a Job, or a workflow of Jobs in order.',
  printerColumns: [
    { name: 'Agent', jsonPath: '.spec.agentRef.name' },
    { name: 'Phase', jsonPath: '.status.phase' },
    { name: 'Job', jsonPath: '.status.runtimeRef.name', priority: 1 },
  ],
  spec: runSpec,
  status: runStatus,
  rules: [
    ...Object.keys(runSpec.shape)
      .filter((field) => field !== 'cancel' && field !== 'ttlSecondsAfterFinished')
      .map(immutable),
    cancelIsFinal,
  ],
})
export type AgentRun = ObjectOf<typeof AgentRun>

export const isFinished = ({ status }: AgentRun): boolean =>
  status?.phase === 'Succeeded' || status?.phase === 'Failed' || status?.phase === 'Cancelled'

/** Whether a Job has been created for the run, even if a crash prevented the phase from being updated. */
export const hasStarted = ({ status }: AgentRun): boolean =>
  Boolean(status?.runtimeRef ?? status?.createdOnce ?? status?.push?.jobName)

/** The phase of an unfinished run, where nothing has changed it. */
export const activePhase = ({ status }: AgentRun): 'Pending' | 'Running' =>
  status?.phase === 'Running' ? 'Running' : 'Pending'

/** The annotation counts only until the run starts. */
export const isTemplate = (run: AgentRun): boolean =>
  run.metadata.annotations?.[qualified('template')] === 'true' && !hasStarted(run) && !isFinished(run)

/** Whether the run is running, or will start once nothing blocks it. */
export const wantsToRun = (run: AgentRun): boolean =>
  !isFinished(run) && !isTemplate(run) && (hasStarted(run) || !run.spec.cancel)
