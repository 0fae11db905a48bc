import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { format, resolveConfig } from 'prettier'
import ts from 'typescript'
import { expect, onTestFinished, test } from 'vitest'
import { findCrds } from '../../../src/cli/import/crds.js'
import { moduleFor } from '../../../src/cli/import/module.js'
import { cli, inRepo } from '../support.js'

const corners = inRepo('test/cli/import/corners.yaml')

const usage = `
import type { ManifestOf } from 'evenkeel'
import { Record, RecordTwoExampleCom } from './kinds.js'
type Spec = ManifestOf<typeof Record>['spec']
export const least: Spec = { port: 80 }
export const most: ManifestOf<typeof Record> = {
  metadata: { name: 'a', labels: { b: 'c' } },
  topLevel: true,
  spec: {
    port: 'http', mode: null, 'any*/thing': [1], items: ['a', {}], choices: [1, 2], labels: { a: 'b' }, 'my-name': '1h', myName: 1,
    open: { known: 'a', other: 1 }, embedded: { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec: {} },
  },
}
export const defaulted = (record: Record): '=' | '!=' | 'say "a"' | null => record.spec.mode
export const untyped: ManifestOf<typeof RecordTwoExampleCom> = { metadata: {}, anything: 1 }
// @ts-expect-error
export const missing: Spec = {}
// @ts-expect-error
export const misspelt: Spec = { port: 80, lables: {} }
// @ts-expect-error
export const notAChoice: Spec = { port: 80, choices: [3] }
// @ts-expect-error
export const notAPort: Spec = { port: true }
`

test('the module compiles, takes what the CRDs take, refuses what they refuse, and runs no description', async () => {
  mkdirSync(inRepo('.cache'), { recursive: true })
  const folder = mkdtempSync(inRepo('.cache/import-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const { stdout } = await cli(['import', corners])
  expect(stdout).toContain('unknown /* spec.items[] has no schema */')
  writeFileSync(join(folder, 'kinds.ts'), stdout)
  writeFileSync(join(folder, 'usage.ts'), usage)

  const options = {
    strict: true,
    skipLibCheck: true,
    module: ts.ModuleKind.NodeNext,
    target: ts.ScriptTarget.ES2023,
    types: [],
  }
  const problems = ts.getPreEmitDiagnostics(ts.createProgram([join(folder, 'usage.ts')], options))
  expect(problems.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'))).toEqual([])
  expect({ ...(await import(join(folder, 'kinds.ts'))) }).toMatchObject({
    Record: { apiVersion: 'one.example.com/v1', plural: 'records', namespaced: true },
    RecordTwoExampleCom: { kind: 'Record', plural: 'recordsets', namespaced: false },
  })
})

test('--api-version and --group choose among the CRDs', async () => {
  const text = moduleFor(await findCrds([corners], { group: ['one.example.com'] }), 'one.example.com/v1beta1')
  expect(text.match(/group: .*version: "\w+"/g)).toEqual(['group: "one.example.com", version: "v1beta1"'])
})

// `*` marks the stored version, `!` a deprecated one, and `-` one that is not served.
test.for([
  ['v1beta1* v1', undefined, 'v1beta1'],
  ['v1alpha1*! v3alpha1 v2beta1 v2beta10 v2beta9', undefined, 'v2beta10'],
  ['v1*! v2! v3- v1beta1', undefined, 'v1beta1'],
  ['v2! v1*!', undefined, 'v1 deprecated'],
  ['v1! v2*', 'v1', 'v1 deprecated'],
])('of the versions %s, asked for %s, it takes %s', ([list, wanted, expected]) => {
  const versions = list.split(' ').map((text) => ({
    name: text.replace(/\W/g, ''),
    storage: text.includes('*'),
    deprecated: text.includes('!'),
    served: !text.includes('-'),
  }))
  const text = moduleFor(
    [{ group: 'a.b', scope: 'Cluster', names: { kind: 'A', plural: 'as' }, versions }],
    wanted,
  )
  expect(/version: "(\w+)"/.exec(text)[1] + (text.includes('deprecated') ? ' deprecated' : '')).toBe(expected)
})

test("the example's kind is what the command prints", async () => {
  const path = inRepo('examples/webapp/certificate.ts')
  const text = moduleFor(await findCrds([inRepo('examples/webapp/certificate-crd.yaml')], {}), undefined)
  expect(await format(text, { ...(await resolveConfig(path)), parser: 'typescript' })).toBe(
    readFileSync(path, 'utf8'),
  )
})

test.for([
  [[], 'Give files that hold CRDs, or --group'],
  [['examples/webapp/shop.yaml'], 'holds no CustomResourceDefinition, only WebApp'],
  [[corners, '--group=three.example.com'], 'has no CRD in group three.example.com'],
  [[corners, '--context=staging'], 'Leave out the files or --context'],
  [[corners, '--api-version=v2'], 'Use one of: v1beta1, v1'],
])('bad input gets one line with the fix: %j', async ([args, message], { expect }) => {
  const { code, stdout, stderr } = await cli(['import', ...args])
  expect([code, stdout, stderr.trimEnd().split('\n')]).toEqual([2, '', [expect.stringContaining(message)]])
})
