import type { Verdict } from '../resources/run-status.js'
import type { Attempt } from './attempt.js'

const ownDetail = /^exit code \d+ \(\w+\)$/

/** Masks the end of the message, which may quote a container or its runtime. `readReport` masks the report. */
export function withMaskedDetail(verdict: Verdict, mask: (text: string) => string): Verdict {
  const [, what, detail] = /^(.*?): (.*)/s.exec(verdict.message) ?? []
  const isQuoted = verdict.outcome === 'Failed' && detail && !ownDetail.test(detail)
  return isQuoted ? { ...verdict, message: `${what}: ${mask(detail)}` } : verdict
}

/** Drops every text that a container wrote. A later step must not run without the outputs that it was meant to get. */
export function withoutTexts(verdict: Verdict, { step, jobName }: Attempt, because: string): Verdict {
  const { runner, artifacts = [], outputs = {} } = verdict
  const why = `could not be masked: ${because}`
  const hasOutputs = Object.keys(outputs).length > 0
  const hasTexts = Boolean(runner?.error) || artifacts.length > 0 || hasOutputs
  const bare: Verdict = {
    ...withMaskedDetail(verdict, () => `its message ${why}`),
    runner: runner && {
      status: ['succeeded', 'failed', 'cancelled'].find((status) => status === runner.status),
      exitCode: runner.exitCode,
      error: hasTexts ? `The report is not shown, since it ${why}.` : undefined,
    },
    artifacts: undefined,
    outputs: undefined,
  }
  if (!hasOutputs) return bare
  return step
    ? {
        ...bare,
        outcome: 'Failed',
        reason: 'OutputsWithheld',
        message: `The outputs of Job ${jobName} ${why}`,
      }
    : { ...bare, message: `${bare.message}, but its outputs ${why}` }
}
