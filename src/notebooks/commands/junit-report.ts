import type { Validated } from '../local/batch.js'
import { markup, type Markup } from '../../base/markup.js'
import { countOf, evidenceOf } from './text-report.js'

/** JUnit XML, with one test case for each notebook. */
export function junitReport(results: readonly Validated[]): string {
  const seconds = results.reduce((sum, result) => sum + result.seconds, 0)
  const totals = markup`tests="${results.length}" failures="${countOf(results, 'failed')}" errors="${countOf(results, 'error')}" time="${seconds.toFixed(3)}"`
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites ${totals}>
  <testsuite name="notebooks" ${totals} skipped="0">${results.map(testCase)}
  </testsuite>
</testsuites>
`.text
}

function testCase({ file, report, seconds }: Validated): Markup {
  const { outcome, reason, message } = report
  const element = outcome === 'failed' ? 'failure' : 'error'
  const text = [...evidenceOf(report), message].join('\n\n')
  const problem = markup`<${element} type="${reason}" message="${message}">${text}</${element}>`
  return markup`
    <testcase classname="notebooks" name="${file}" file="${file}" time="${seconds.toFixed(3)}">${outcome !== 'passed' && problem}</testcase>`
}
