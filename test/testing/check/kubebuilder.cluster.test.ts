import { checkConvergence } from 'evenkeel/testing'
import { spawnSync } from 'node:child_process'
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { createAuthority } from '../../../src/testing/certificates.js'
import { readProject } from '../../../src/testing/check/kubebuilder/project.js'
import { furnishing } from '../../../src/testing/check/program/project-command.js'

const project = 'test/testing/check/fixtures/project'
const hasNamespaces = spawnSync('unshare', ['--map-root-user', '--mount', '--net', 'true']).status === 0

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'kubebuilder-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  return folder
}

function copyOfProject() {
  const folder = scratch()
  cpSync(project, folder, { recursive: true })
  return folder
}

test.runIf(hasNamespaces)(
  'two copies of a manager run with only a service account, under their roles and behind their webhooks',
  async () => {
    const { report, message } = await checkConvergence({
      kubebuilder: project,
      exec: `env -u KUBECONFIG node ${project}/manager.mjs`,
      steps: `${project}/steps.yaml`,
      // The deletion needs a webhook while the manager is down.
      faults: ['crash-and-delete'],
      concurrency: 2,
      quiet: '1s',
    }).catch((error) => (error.report ? error : Promise.reject(error)))
    expect([report.passed, report.notes]).toEqual([['crash-and-delete:0:configmaps/north:1'], []])
    expect(report.varying).toEqual(['ConfigMap:data.resourceVersion'])
    expect(report.findings.flatMap(({ problems }) => problems)).toEqual([
      {
        type: 'missing-permission',
        message: `${project}/config/rbac forbids get on secrets. Add "// +kubebuilder:rbac:groups="",resources=secrets,verbs=get", and run "make manifests"`,
      },
    ])
    expect(message).toMatch(/program's log:\n +[\d.]+s {2}painting from paint-system with the key \[secret\]/)
    expect(JSON.stringify(report)).not.toContain('open-sesame')
    // The Secret is an input.
    const deletions = report.finding.timeline.flatMap(
      (line) => /scenario: delete (\S+)/.exec(line)?.[1] ?? [],
    )
    expect(deletions).toEqual(['walls/north'])
  },
)

test("a manager that the check builds gets its Deployment's arguments and files", async () => {
  const folder = copyOfProject()
  writeFileSync(join(folder, 'main.go'), '')
  const samples = join(folder, 'config/samples')
  rmSync(join(samples, 'kustomization.yaml'))
  writeFileSync(
    join(samples, 'walls2.yaml'),
    '{ apiVersion: paint.evenkeel.dev/v1, kind: Wall, metadata: { name: north } }',
  )
  const read = await readProject(folder, {})
  expect([read.main, read.samples.map(({ apiVersion }) => apiVersion)]).toEqual([
    './.',
    ['v1', 'paint.evenkeel.dev/v2'],
  ])
  const [volumes, authority] = [scratch(), createAuthority()]
  const furnish = furnishing(read, authority)
  const rest = ['--metrics-bind-address=0', `--certs=${volumes}/certs`, '--home=paint-system']
  expect([furnish(volumes, true).args, furnish(volumes, false).args]).toEqual([
    ['--leader-elect', ...rest],
    rest,
  ])
  expect(readFileSync(join(volumes, 'certs/ca.crt'), 'utf8')).toBe(authority.cert)
})

test.for([
  ['config/default', 'is not a kubebuilder project'],
  ['config/crd/bases/walls.yaml', 'run "make manifests"'],
  ['config/samples', 'holds no sample. Give the objects with --apply'],
])('a project without %s is refused', async ([missing, fix]) => {
  const kubebuilder = copyOfProject()
  rmSync(join(kubebuilder, missing), { recursive: true })
  await expect(checkConvergence({ kubebuilder, exec: 'true' })).rejects.toThrow(fix)
})

test('a project with no main package needs a command', async () => {
  await expect(checkConvergence({ kubebuilder: project })).rejects.toThrow('give its command with --exec')
})
