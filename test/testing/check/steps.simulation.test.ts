import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { defineController } from '../../../src/index.js'
import { ConfigMap } from '../../../src/kube/kinds.js'
import { check } from '../../../src/testing/check/check.js'
import { firstMismatch } from '../../../src/testing/check/steps/mismatch.js'
import { Widget } from '../../support/widget.js'

const folder = mkdtempSync(join(tmpdir(), 'steps-'))
afterAll(() => rmSync(folder, { recursive: true }))

const widget = `apiVersion: ${Widget.apiVersion}, kind: Widget`
const configMap = 'apiVersion: v1, kind: ConfigMap'

function checkWith(text) {
  const steps = join(folder, 'steps.yaml')
  writeFileSync(steps, text)
  return check({
    server: 'memory',
    controllers: () =>
      defineController(Widget, {
        owns: [ConfigMap],
        async reconcile({ metadata: { name, labels } }, ctx) {
          await ctx.apply(ConfigMap, { metadata: { name }, data: labels ?? {} })
          return { status: { phase: 'Done' } }
        },
      }),
    apply: [
      {
        apiVersion: Widget.apiVersion,
        kind: 'Widget',
        metadata: { name: 'w', labels: { old: 'a' } },
        spec: {},
      },
    ],
    faults: ['crash-before'],
    steps,
  })
}

test('each action works, and faults strike the steps', async () => {
  writeFileSync(join(folder, 'other.yaml'), `{ ${widget}, metadata: { name: other }, spec: {} }`)
  const report = await checkWith(`
- name: relabel
  patch: { ${widget}, metadata: { name: w, labels: { new: b } } }
  wait: { ${configMap}, metadata: { name: w }, data: { old: a, new: b } }
- name: drop a label
  apply: { ${widget}, metadata: { name: w }, spec: {} }
  wait: { ${configMap}, metadata: { name: w }, data: { old: null, new: b } }
- apply: other.yaml
  wait: { ${widget}, metadata: { name: other }, status: { conditions: [{ type: Ready, status: 'True' }] } }
- delete: other.yaml
  waitUntilGone: [other.yaml, { ${configMap}, metadata: { name: other } }]
`)
  expect(report.findings).toEqual([])
  expect(report.passed).toEqual(
    expect.arrayContaining(
      ['1:configmaps/w', '2:configmaps/w', '3:configmaps/other'].map((at) => `crash-before:${at}:1`),
    ),
  )
})

test.for([
  [
    `wait: { ${configMap}, metadata: { name: w }, data: { old: b } }`,
    'in ConfigMap w data.old is "a" instead of "b"',
  ],
  [`waitUntilGone: { ${configMap}, metadata: { name: w } }`, 'ConfigMap w exists, even after'],
  [`delete: { ${configMap}, metadata: { name: typo } }`, 'ConfigMap typo does not exist. Check its name'],
  [`delete: { apiVersion: v1, kind: Widget, metadata: { name: w } }`, 'the cluster has no Widget in v1'],
])('a step that fails names its line: %s', async ([action, message]) => {
  const { finding } = await checkWith(`- name: look\n  ${action}`)
  expect(finding.problems[0].message).toContain(`steps.yaml, line 2: ${message}`)
})

const object = `{ ${configMap}, metadata: { name: w } }`

test.for([
  ['# nothing', 'holds no step'],
  ['- name: a\n  patch: [', 'not valid YAML'],
  [`\nsteps:\n  - delete: ${object}`, 'line 2: this is not a list of steps'],
  ['- name: a\r\n  remove: b', 'line 2: a step has no "remove". Use name, apply, patch'],
  [`- delete: ${object}\n- name: b`, 'line 2: this step does nothing'],
  [`- delete: ${object}\n  delete: ${object}`, 'line 2: this step has "delete" twice'],
  [
    `- { name: a, delete: ${object} }\n- { name: a, delete: ${object} }`,
    'line 2: an earlier step is named "a"',
  ],
  [`- delete:\n    - ${object}\n    - { kind: Secret }`, 'line 3: this object has no apiVersion'],
  [`- name: a\n  patch: ${object}`, 'line 2: this patch changes nothing'],
  ['- name: a\n  apply: missing.yaml', 'missing.yaml does not exist'],
  ['- name: a\n  wait: 10', 'line 2: wait has no object'],
])('a bad file is refused: %j', async ([text, message]) => {
  await expect(checkWith(text)).rejects.toMatchObject({
    name: 'UsageError',
    message: expect.stringContaining(message),
  })
})

test('a wait takes an absent count for 0, and quotes no value of a Secret', () => {
  expect(
    firstMismatch({ kind: 'Deployment', status: { replicas: 0 } }, { kind: 'Deployment' }),
  ).toBeUndefined()
  expect(
    firstMismatch({ kind: 'Secret', data: { key: 'YQ==' } }, { kind: 'Secret', data: { key: 'Yg==' } }),
  ).toBe('data.key has another value')
})
