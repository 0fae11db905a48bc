import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { readRunFile } from '../../src/agents/commands/run-file.js'
import { runSpec } from './fixtures.js'

const folder = mkdtempSync(join(tmpdir(), 'evenkeel-run-file-'))
afterAll(() => rmSync(folder, { recursive: true }))

function read(content: string | Buffer) {
  writeFileSync(join(folder, 'run.yaml'), content)
  return readRunFile(join(folder, 'run.yaml'))
}

const clean = `apiVersion: agents.proompteng.ai/v1alpha1
kind: AgentRun
metadata:
  name: one
spec:
  agentRef: { name: helper }
  implementation: { inline: { text: Do it. } }
  runtime: { type: job }
  workspace:
    git:
      url: https://git.example.com/shop
      ref: main
      push: work
`
const git = { url: 'https://git.example.com/shop', ref: 'main', push: 'work' }

test.each([
  ['clean', clean],
  ['by Windows', Buffer.from(`\ufeff${clean.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ['with keys whose values are commented out', `${clean}      author:\n  secrets:\n  # - vault\n`],
  [
    'by kubectl get',
    `${clean.replace('name: one', 'name: one\n  uid: u1\n  resourceVersion: "7"')}status: { phase: Failed }\n`,
  ],
])('a run that is saved %s', (_, content) => {
  expect(read(content)).toEqual({ metadata: { name: 'one' }, spec: { ...runSpec, workspace: { git } } })
})

test.each([
  ['spec.workspace.git.pusj is not', clean.replace('push', 'pusj')],
  ['spec.workspace.push is not', clean.replace('  push', 'push')],
  [', workspace is not', clean.replace('  workspace', 'workspace')],
  ['metadata.namespce is not', clean.replace('name: one', 'name: one\n  namespce: team')],
  ['spec.workflow.steps[0].retry is not', `${clean}  workflow: { steps: [{ name: a, retry: 1 }] }`],
  ['spec.workspace.git.push: ', clean.replace('push: work', 'push: true')],
])('a mistake is named: %s', (problem, content) => {
  expect(() => read(content)).toThrow(problem)
})
