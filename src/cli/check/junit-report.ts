import { markup, type Markup } from '../../base/markup.js'
import type { CheckReport, Finding } from '../../testing/index.js'

/** JUnit XML, with one test case for each plan. `textOf` gives a finding as it is printed. */
export function junitReport(
  { passed, notReached, findings, accepted, durationMs }: CheckReport,
  textOf: (finding: Finding) => string,
): string {
  const plansOf = ({ plan, otherPlans }: Finding): string[] => [plan, ...otherPlans]
  const failed = findings.flatMap((finding) => plansOf(finding).map((plan) => ({ plan, finding })))
  const isLeft = (plan: string): boolean => failed.every((each) => each.plan !== plan)
  const skipped = [
    ...accepted.flatMap(plansOf).map((plan) => ({ plan, why: 'accepted' })),
    ...notReached.map((plan) => ({ plan, why: 'not reached' })),
  ].filter(({ plan }) => isLeft(plan))
  const converged = ['undisturbed', ...passed].filter(
    (plan) => isLeft(plan) && skipped.every((each) => each.plan !== plan),
  )
  const failureOf = (finding: Finding): Markup =>
    markup`<failure type="${finding.problems[0]?.type}" message="${finding.description}">${textOf(finding)}</failure>`
  const cases = [
    ...converged.map((plan) => testCase(plan)),
    ...failed.map(({ plan, finding }) => testCase(plan, failureOf(finding))),
    ...skipped.map(({ plan, why }) => testCase(plan, markup`<skipped message="${why}"/>`)),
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
