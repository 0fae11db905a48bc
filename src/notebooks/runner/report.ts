import { createHash } from 'node:crypto'
import { z } from 'zod'
import type { ContainerStatus, Pod } from '../../kube/kinds.js'
import { resultFields } from '../resources/results.js'

export const runnerContainer = 'validator'

export const runnerOf = (pod: Pod): ContainerStatus | undefined =>
  pod.status?.containerStatuses?.find(({ name }) => name === runnerContainer)

const report = z.object({
  outcome: z.enum(['passed', 'failed', 'error']),
  reason: z.string().max(100),
  message: z.string().max(2000),
  ...resultFields,
  /** In a pod, what the log holds of the executed notebook. */
  loggedNotebook: z.object({ digest: z.string(), outputsLeftOut: z.int() }).optional(),
})

/**
 * The result of running a notebook. The outcome `error` means that it neither passed nor failed.
 *
 * @example
 * const failed = report.results.filter(({ status }) => status === 'Failure')
 */
export type NotebookReport = z.output<typeof report>

const largestReport = 240 * 1024

export function parseReport(line: string): NotebookReport | undefined {
  try {
    return line.length > largestReport ? undefined : report.parse(JSON.parse(line))
  } catch {
    return undefined
  }
}

export const receiptFor = (line: string): string =>
  `sha256:${createHash('sha256').update(line).digest('hex')}`

/** Finds the log line whose digest the runner wrote, so that other output is never taken for the report. */
export function findReport(log: string, receipt: string | undefined): NotebookReport | undefined {
  const line = log.split('\n').findLast((each) => receiptFor(each) === receipt)
  return line === undefined ? undefined : parseReport(line)
}
