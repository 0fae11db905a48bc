import { z } from 'zod'
import { defineResource, type ObjectOf, type StatusUpdate } from '../../index.js'
import { resultFields } from './results.js'
import { spec } from './spec.js'

const time = z.iso.datetime({ offset: true })

const buildStatus = z
  .object({
    phase: z.enum(['Pending', 'Running', 'Complete', 'Failed']),
    message: z.string(),
    strategy: z.string(),
    buildName: z.string(),
    commit: z.string().describe('What was built, and so what is validated.'),
    imageReference: z.string(),
    startTime: time,
    completionTime: time,
    duration: z.string(),
  })
  .partial()

const status = z.object({
  // Pending and Running are never written, but older objects may hold them.
  phase: z.enum([
    'Initializing',
    'Building',
    'BuildComplete',
    'ValidationRunning',
    'Succeeded',
    'Failed',
    'Pending',
    'Running',
  ]),
  message: z.string(),
  startTime: time,
  completionTime: time,
  validationPodName: z.string(),
  commit: z.string().describe('The commit that the notebook ran from.'),
  goldenCommit: z.string(),
  executedNotebook: z
    .object({ claimName: z.string(), path: z.string(), podName: z.string(), outputsLeftOut: z.int() })
    .partial()
    .describe("Where the executed notebook is: on a claim, or in a pod's log for `evenkeel notebook fetch`."),
  buildStatus,
  attempt: z
    .object({
      number: z.int(),
      generation: z.int().optional(),
      startTime: time.optional(),
      blockedSince: time.optional().describe('Since when an outage has kept each build from starting.'),
    })
    .describe('The present try, which names its pod or build, and the spec that it is for.'),
  ...resultFields,
})

/**
 * Runs a notebook from git once, in a given or a freshly built image, and records each cell's result.
 *
 * @example
 * await client.create(NotebookValidationJob, {
 *   metadata: { name: 'hello' },
 *   spec: {
 *     notebook: { git: { url: 'https://git.example.com/notebooks.git', ref: 'main' }, path: 'hello.ipynb' },
 *     podConfig: { containerImage: 'quay.io/jupyter/minimal-notebook:latest' },
 *   },
 * })
 */
export const NotebookValidationJob = defineResource({
  group: 'mlops.mlops.dev',
  version: 'v1alpha1',
  kind: 'NotebookValidationJob',
  description: 'Runs a Jupyter notebook from git once, and records the result of each cell.',
  shortNames: ['nvj', 'nvjob'],
  printerColumns: [
    { name: 'Phase', jsonPath: '.status.phase' },
    { name: 'Notebook', jsonPath: '.spec.notebook.path' },
    { name: 'Message', jsonPath: '.status.message', priority: 1 },
  ],
  spec,
  status,
})
/** A stored NotebookValidationJob. */
export type NotebookValidationJob = ObjectOf<typeof NotebookValidationJob>

export type Job = NotebookValidationJob
export type JobStatus = StatusUpdate<Job>
