import { formatDuration } from '../../observe/index.js'
import { printable } from '../../observe/log-format.js'
import type { CheckReport, Finding } from './types.js'

/**
 * A check has found a run that does not converge. The message is the whole report.
 *
 * @example
 * if (error instanceof ConvergenceError) console.log(error.report.finding.plan)
 */
export class ConvergenceError extends Error {
  override readonly name = 'ConvergenceError'

  constructor(readonly report: CheckReport & { finding: Finding }) {
    super(formatReport(report, (plan) => `add replay: ${JSON.stringify(plan)} to the options`))
  }
}

/** @param howToReplay completes "To run it again, " */
export function formatReport(report: CheckReport, howToReplay: (plan: string) => string): string {
  const { finding, passed, notReached, undisturbed, varying, durationMs } = report
  const time = formatDuration(durationMs)
  const lines = finding
    ? [
        `Does not converge. ${finding.description}.`,
        ...section(
          `After step "${finding.step}"`,
          finding.problems.map(({ type, message }) => `${type}: ${message}`),
          20,
        ),
        ...section('Timeline', finding.timeline, 80),
        '',
        `To run it again, ${howToReplay(finding.plan)}`,
        `Other runs that converged in ${time}: ${passed.length}. Not reached: ${notReached.length}.`,
      ]
    : [
        `Converges in ${passed.length} of ${passed.length + notReached.length} disturbed runs (${time}).`,
        ...section('Undisturbed', undisturbed, 20),
        ...section('Varies by itself, so only its presence was compared', varying, 20),
        ...section(
          'Not reached, for want of time or because the write did not come up again',
          notReached,
          40,
        ),
      ]
  return lines.map(printable).join('\n')
}

/** A long one loses its middle. */
function section(title: string, lines: string[], most: number): string[] {
  const shown =
    lines.length > most
      ? lines.toSpliced(most / 2, lines.length - most, `… ${lines.length - most} more …`)
      : lines
  return lines.length > 0 ? ['', `${title}:`, ...shown.map((line) => `  ${line}`)] : []
}
