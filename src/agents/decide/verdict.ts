import type { Verdict } from '../resources/run-status.js'

export const timedOut = (name: string, seconds: number | undefined): Verdict =>
  verdict('TimedOut', 'DeadlineExceeded', name, `was stopped after its timeout of ${seconds} s`)

export const verdict = (
  outcome: Verdict['outcome'],
  reason: string,
  job: string,
  what: string,
  detail?: string,
): Verdict => ({
  outcome,
  reason,
  message: [`Job ${job} ${what}`, detail].filter(Boolean).join(': '),
})
