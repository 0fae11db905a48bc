import { z } from 'zod'
import { time } from './fields.js'

const phase = z.enum(['Pending', 'Running', 'Succeeded', 'Failed', 'Cancelled', 'Template'])
const optionalText = z.string().optional()

const jobRef = z.object({ name: z.string(), namespace: z.string(), uid: optionalText })

const outputs = z
  .record(z.string(), z.string())
  .optional()
  .describe('What the program reported under outputs.')
const disruptions = z.int().optional().describe('How many attempts were disrupted, and so spent no retry.')

const stepStatus = z.object({
  name: z.string(),
  phase: z.enum(['Pending', 'Running', 'Retrying', 'Succeeded', 'Failed', 'Cancelled']),
  attempt: z.int().optional().describe('How many attempts have been started.'),
  disruptions,
  outputs,
  message: optionalText,
  jobRef: jobRef.optional(),
  startedAt: time.optional(),
  finishedAt: time.optional(),
  nextRetryAt: time.optional(),
  jobObservedAt: time.optional(),
  lastTransitionTime: time.optional(),
})

export const runnerStatus = z.object({
  status: optionalText,
  exitCode: z.int().optional(),
  error: optionalText,
})
export const artifact = z.object({
  name: z.string(),
  path: optionalText,
  key: optionalText,
  url: optionalText,
})

/** How an attempt has ended. */
const verdict = z.object({
  outcome: z.enum(['Succeeded', 'Failed', 'TimedOut', 'Missing', 'Cancelled', 'Disrupted', 'NeverStarted']),
  reason: z.string(),
  message: z.string(),
  runner: runnerStatus.optional(),
  artifacts: z.array(artifact).optional(),
  outputs,
  failedPods: z.int().optional(),
})

export const runStatus = z.object({
  phase: phase.optional(),
  reason: optionalText,
  message: optionalText,
  startedAt: time.optional(),
  finishedAt: time.optional(),
  updatedAt: time.optional(),
  specHash: optionalText.describe('SHA-256 of the spec that was started, without cancel.'),
  runtimeRef: jobRef
    .extend({
      type: z.string(),
      jobObservedAt: time.optional(),
      waitingSince: time.optional().describe('Since when its pod has been starting.'),
      runName: optionalText,
      stepName: optionalText,
    })
    .optional()
    .describe('The latest Job.'),
  workflow: z.object({ phase, lastTransitionTime: time.optional(), steps: z.array(stepStatus) }).optional(),
  runner: runnerStatus.optional().describe('What the last container reported, and its exit code.'),
  artifacts: z.array(artifact).max(50).optional(),
  outputs,
  disruptions,
  retries: z.int().optional().describe('How many Jobs were replaced for a failure with exit code 0.'),
  failedPods: z.int().optional().describe('How much of the backoffLimit earlier Jobs have spent.'),
  stopping: verdict
    .optional()
    .describe('How the latest attempt has ended, while its pods are being stopped.'),
  workspace: z.object({ claimName: optionalText, commit: optionalText }).optional(),
  push: z
    .object({
      branch: z.string(),
      startedAt: time,
      jobName: optionalText,
      commit: optionalText.describe('What was pushed. There is none if nothing has changed.'),
    })
    .optional()
    .describe('The push to spec.workspace.git.push, once the agent has succeeded.'),
  resumedAtStep: optionalText.describe('The first step that was not taken from spec.resumeFrom.'),
  firstSeenVersion: optionalText.describe(
    'Orders runs with one idempotencyKey that were created in one second.',
  ),
  emptyListAllowsAll: z
    .boolean()
    .optional()
    .describe(
      'True for a run from before release 0.3.0, which an empty list of its Agent does not restrict.',
    ),
  contract: z.object({ requiredKeys: z.array(z.string()), missingKeys: z.array(z.string()) }).optional(),
})

export type RunStatus = z.output<typeof runStatus>
export type Verdict = z.output<typeof verdict>
export type Phase = z.output<typeof phase>
export type StepStatus = z.output<typeof stepStatus>
