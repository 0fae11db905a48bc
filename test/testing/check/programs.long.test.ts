// Each of these starts clusters of its own, or waits for a program's slowest retry.
import { checkConvergence } from 'evenkeel/testing'
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { listenOnFreePort } from '../../../src/testing/ports.js'

const copier = `${process.execPath} test/testing/check/fixtures/copier.mjs`
const project = 'test/testing/check/fixtures/project'
const apply = [
  { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'team' } },
  { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'shared', labels: { 'copy-to': 'team' } } },
]
const quick = { faults: ['restart'], quiet: '1s' }

function withoutNamespaces() {
  const folder = mkdtempSync(join(tmpdir(), 'path-'))
  symlinkSync('/bin/false', join(folder, 'unshare'))
  vi.stubEnv('PATH', `${folder}:${process.env.PATH}`)
  onTestFinished(() => (vi.unstubAllEnvs(), rmSync(folder, { recursive: true })))
}

test("a program that calls a service outside gets the machine's network, and takes turns", async () => {
  const service = createServer((_, response) => response.end())
  onTestFinished(() => void service.close())
  const report = await checkConvergence({
    exec: `${copier} ${await listenOnFreePort(service)}`,
    apply,
    ...quick,
  })
  expect(report.passed).toEqual(['restart:0'])
  expect(report.notes).toEqual([
    expect.stringContaining('took turns, since the program calls something outside'),
  ])
})

test('without namespaces, a manager and its webhooks run on the machine itself', async () => {
  withoutNamespaces()
  const { report } = await checkConvergence({
    kubebuilder: project,
    exec: `node ${project}/manager.mjs`,
    ...quick,
  }).catch((error) => error)
  expect([report.passed.length, report.finding.problems[0].type]).toEqual([1, 'missing-permission'])
  expect(report.notes).toEqual([expect.stringContaining('took turns, since this machine gives')])
})

test('without namespaces, a program that needs a service account is told so', async () => {
  withoutNamespaces()
  await expect(checkConvergence({ exec: `env -u KUBECONFIG ${copier}`, apply })).rejects.toThrow(
    "It got no pod's service account",
  )
})

test('what a program makes for an object that it leaves no mark on is no leak', async () => {
  // The program writes to the Secret, so that is the only owner at first sight.
  const marked = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'marked' } }
  const report = await checkConvergence({
    exec: `env MARK=marked ${copier}`,
    apply: [...apply, marked],
    ...quick,
  })
  expect(report.passed).toEqual(['restart:0'])
})
