import { markup, type Markup } from '../../base/markup.js'
import type { CheckReport, Finding } from '../../testing/index.js'

/** JUnit XML, with one test case for each plan. `text` is the report as it is printed. */
export function junitReport(
  { passed, notReached, findings, finding, durationMs }: CheckReport,
  text: string,
): string {
  const [first] = finding?.problems ?? []
  const isStrict = first?.type === 'not-reached'
  const failed = isStrict
    ? (finding?.problems.map(({ message }) => message) ?? [])
    : findings.map(({ plan }) => plan)
  const skipped = isStrict ? [] : notReached
  const converged = [...(failed.includes('undisturbed') ? [] : ['undisturbed']), ...passed].filter(
    (plan) => !failed.includes(plan),
  )
  const failureOf = ({ problems, description }: Finding): Markup =>
    markup`<failure type="${problems[0]?.type}" message="${description}">${text}</failure>`
  const cases = [
    ...converged.map((plan) => testCase(plan)),
    ...failed.map((plan) =>
      testCase(plan, finding && failureOf(findings.find((each) => each.plan === plan) ?? finding)),
    ),
    ...skipped.map((plan) => testCase(plan, markup`<skipped message="not reached"/>`)),
  ]
  const totals = markup`tests="${cases.length}" failures="${failed.length}" errors="0" time="${(durationMs / 1000).toFixed(3)}"`
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites ${totals}>
  <testsuite name="evenkeel check" ${totals} skipped="${skipped.length}">${cases}
  </testsuite>
</testsuites>
`.text
}

const testCase = (plan: string, content?: Markup): Markup => markup`
    <testcase classname="${plan.includes('+') ? 'pairs' : plan.split(':')[0]}" name="${plan}">${content}</testcase>`
