import { z } from 'zod'
import { time } from './fields.js'

const phase = z.enum(['Pending', 'Running', 'Succeeded', 'Failed', 'Cancelled', 'Template'])
const optionalText = z.string().optional()

const jobRef = z.object({ name: z.string(), namespace: z.string(), uid: optionalText })

const stepStatus = z.object({
  name: z.string(),
  phase: z.enum(['Pending', 'Running', 'Retrying', 'Succeeded', 'Failed', 'Cancelled']),
  attempt: z.int().optional().describe('How many attempts have been started.'),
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
      runName: optionalText,
      stepName: optionalText,
    })
    .optional()
    .describe('The latest Job.'),
  workflow: z.object({ phase, lastTransitionTime: time.optional(), steps: z.array(stepStatus) }).optional(),
  runner: runnerStatus.optional().describe('What the last container reported, and its exit code.'),
  artifacts: z.array(artifact).max(50).optional(),
  contract: z.object({ requiredKeys: z.array(z.string()), missingKeys: z.array(z.string()) }).optional(),
})

export type RunStatus = z.output<typeof runStatus>
export type Phase = z.output<typeof phase>
export type StepStatus = z.output<typeof stepStatus>
