import { formatDuration } from '../../observe/index.js'
import { printable } from '../../observe/log-format.js'
import type { CheckReport, Finding } from './scenario/types.js'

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

/** How many findings are shown whole, and confirmed on the real server. */
export const mostShown = 10

/** @param howToReplay completes "To run it again, " */
export function formatReport(report: CheckReport, howToReplay: (plan: string) => string): string {
  const { findings, finding, passed, notReached, undisturbed, varying, roundTrips, durationMs } = report
  if (finding && finding.timeline.length === 0)
    return [
      `${finding.description}.`,
      ...shortened(
        finding.problems.map(({ message }) => `  ${message}`),
        10,
      ),
    ]
      .map(printable)
      .join('\n')
  const time = formatDuration(durationMs)
  const schedules = report.schedules > 0 ? `${report.schedules} random schedules` : ''
  const lines = finding
    ? [
        ...findings
          .slice(0, mostShown)
          .flatMap((each, index) => [
            ...(index > 0 ? ['', `Finding ${index + 1} of ${findings.length}:`] : []),
            ...linesOf(each, howToReplay),
          ]),
        ...section('More findings', findings.slice(mostShown).map(summaryOf), 40),
        '',
        `Other runs that converged in ${time}: ${passed.length}. Not reached: ${notReached.length}.`,
      ]
    : [
        `Converges in ${passed.length} of ${passed.length + notReached.length} disturbed runs${schedules && ` and ${schedules}`} (${time}).` +
          (notReached.length > 0
            ? ' The others were not reached, and may hide a bug.'
            : passed.length + report.schedules + report.accepted.length === 0
              ? ' No fault was tried.'
              : ''),
        ...(report.server === 'memory'
          ? [`The runs were simulated, and reached ${report.states} distinct states.`]
          : []),
        ...section('Undisturbed', undisturbed, 20),
        ...section('Objects that were converted and came back whole', roundTrips, 20),
        ...section('Varies by itself, so only its presence was compared', varying, 20),
        ...section('Shared out by order of arrival, so any order is right', report.interchangeable, 20),
        ...section('Invariants that were checked only at rest', report.checkedAtRest, 20),
        ...section('Left out, because they cannot happen, as when an edit is refused', report.impossible, 20),
        ...section(
          'Not reached, because time ran out, a TTL ended or the write did not happen again',
          notReached,
          40,
        ),
      ]
  lines.push(
    ...section('Accepted findings', report.accepted.map(summaryOf), 40),
    ...section(
      'Faults that had no place to strike',
      report.noPlace.length > 0 ? [report.noPlace.join(', ')] : [],
      1,
    ),
  )
  return [...lines, ...report.notes.flatMap((note) => ['', note])].map(printable).join('\n')
}

const summaryOf = ({ cause, plan }: Finding): string => `${cause} (${plan})`

export const formatFinding = (finding: Finding, howToReplay: (plan: string) => string): string =>
  (finding.timeline.length > 0 ? linesOf(finding, howToReplay) : [finding.description])
    .map(printable)
    .join('\n')

const linesOf = (finding: Finding, howToReplay: (plan: string) => string): string[] => [
  `Does not converge. ${finding.description}.`,
  ...section(
    `After step "${finding.step}"`,
    finding.problems.map(({ type, message }) => `${type}: ${message}`),
    20,
  ),
  ...(finding.problems.some(({ type }) => type === 'different-state')
    ? ['', 'The two runs differ. Either of them may be the wrong one.']
    : []),
  ...section('Timeline', finding.timeline, 80),
  ...section("The end of the program's log", finding.output?.slice(-30) ?? [], 30),
  ...section('Other plans with this cause', finding.otherPlans, 6),
  '',
  ...(finding.confirmed === undefined
    ? []
    : finding.confirmed
      ? ['The real server confirms this.']
      : [
          'The real server did not confirm this. It may need a timing or a fault that only a simulation has.',
        ]),
  `To run it again, ${howToReplay(finding.replay)}`,
]

const section = (title: string, lines: string[], max: number): string[] =>
  lines.length > 0 ? ['', `${title}:`, ...shortened(lines, max).map((line) => `  ${line}`)] : []

/** If there are more than `max` lines, those in the middle are left out. */
const shortened = (lines: string[], max: number): string[] =>
  lines.length > max ? lines.toSpliced(max / 2, lines.length - max, `… ${lines.length - max} more …`) : lines
