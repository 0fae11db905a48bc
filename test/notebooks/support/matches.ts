import { expect } from 'vitest'
import { code, notebook, stream } from './documents.js'
import { check } from './local.js'

export const differing = ({ comparisonResult }) => comparisonResult.diffs.map(({ cellIndex }) => cellIndex)

/** Each row is a name, what the golden copy holds, what the run prints, and whether they match. */
export async function expectMatches(rows: [string, string, string, boolean][], comparison = {}) {
  const cells = rows.map(([, golden, printed]) =>
    code(`print(${JSON.stringify(printed)}, end="")`, { outputs: [stream(golden)] }),
  )
  const report = await check(notebook(cells), comparison)
  expect(report.truncated, 'a report lists only 20 differences').toBeUndefined()
  const names = (chosen) => chosen.map(([name]) => name)
  expect(names(differing(report).map((at) => rows[at]))).toEqual(names(rows.filter((row) => !row[3])))
}
