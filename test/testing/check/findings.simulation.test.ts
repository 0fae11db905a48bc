// Every finding comes in one run, and a pass claims only what was tried.
import { defineController } from 'evenkeel'
import { ConfigMap, Secret } from 'evenkeel/kinds'
import { checkConvergence } from 'evenkeel/testing'
import { spawnSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { Widget } from '../../support/widget.js'

const folder = mkdtempSync(join(tmpdir(), 'findings-'))
afterAll(() => rmSync(folder, { recursive: true }))

const [module, sample] = ['two-bugs.mjs', 'note.yaml'].map((name) => `test/testing/check/fixtures/${name}`)
const reportOf = (options) =>
  checkConvergence({ server: 'memory', controllers: module, apply: [sample], ...options }).catch(
    (error) => error.report ?? Promise.reject(error),
  )
const command = (...args) =>
  spawnSync(
    process.execPath,
    ['dist/cli/main.js', 'check', module, '--apply', sample, '--server=memory', ...args],
    {
      encoding: 'utf8',
    },
  )
const fileWith = (name, content) => (writeFileSync(join(folder, name), content), join(folder, name))
const [missing, stale] = ['ConfigMap first is missing', 'ConfigMap second: data.text'].map(
  (subject) => `different-state: ${subject}`,
)

test('each cause is reported once, with the other plans that show it', async () => {
  const { findings, noPlace } = await reportOf({ faults: ['delete-child', 'drift', 'edited', 'lost-pod'] })
  expect(findings).toMatchObject([
    { cause: missing, plan: 'delete-child:0:configmaps/first:1', otherPlans: [] },
    {
      cause: stale,
      plan: 'drift:0:configmaps/second/data.text:1',
      otherPlans: ['edited:0:notes/n1/spec.text:1'],
    },
  ])
  expect(noPlace).toEqual(['lost-pod'])
})

test('each fault gets a plan before any gets two', async () => {
  const tried = []
  const faults = ['crash-after', 'lost-reply', 'conflict']
  await reportOf({
    faults,
    onProgress: (line) => tried.push(...(/^Run .*: ([a-z-]+):/.exec(line)?.slice(1) ?? [])),
  })
  expect(tried.slice(0, 6)).toEqual([...faults, ...faults])
})

test('a leak that every run has does not end the search', async () => {
  async function reconcile(_, ctx) {
    if (await ctx.get(ConfigMap, 'leaked')) return
    await ctx.apply(ConfigMap, { metadata: { name: 'leaked' } }, { owner: false })
    await ctx.apply(ConfigMap, { metadata: { name: 'skipped' } })
  }
  const { findings } = await reportOf({
    controllers: () => defineController(Widget, { owns: [ConfigMap], reconcile }),
    apply: ['test/testing/check/fixtures/widget.yaml'],
    faults: ['crash-after'],
  })
  expect(findings.map(({ cause }) => cause)).toEqual([
    'different-state: ConfigMap skipped is missing',
    'leak: ConfigMap leaked outlives the deletion',
  ])
})

test('accepted findings keep the command green, until another fault shows one', () => {
  const accepted = ['--accepted', fileWith('accepted.yaml', '# Known\n')]
  const faults = ['--fault=delete-child', '--fault=drift']
  expect(command(...faults, ...accepted, '--accept-all').status).toBe(0)
  expect(readFileSync(accepted[1], 'utf8')).toMatch(/# Known[^]*delete-child[^]*drift/)
  expect(command(...faults, ...accepted)).toMatchObject({ status: 0, stdout: expect.stringContaining(stale) })
  expect(command('--fault=edited', ...accepted).status).toBe(1)
})

test.for([
  ['with Windows line ends and a mark', (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`],
  ['as UTF-16', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le')],
])('a file of accepted findings is read %s', async ([, saved]) => {
  const accepted = fileWith('saved.yaml', saved(`- cause: '${missing}'\n  reason: It is a gift\n`))
  const report = await reportOf({ faults: ['delete-child'], accepted })
  expect([report.findings, report.accepted.map(({ cause }) => cause)]).toEqual([[], [missing]])
})

test('a mistake in that file is named', async () => {
  const accepted = fileWith('bad.yaml', '- cause: one\n- cause: two\n  faults: [flood]\n')
  await expect(reportOf({ accepted })).rejects.toThrow(/bad.yaml: entry 2, faults: /)
})

test('a budget that ends before the single faults do is no pass, unless that is asked for', async () => {
  const short = ['--fault=conflict', '--budget=0s']
  expect(command(...short)).toMatchObject({ status: 3, stdout: expect.stringContaining('--partial') })
  expect([command(...short, '--partial').status, command(...short, '--strict').status]).toEqual([0, 1])
  const accepting = ['--accepted', fileWith('short.yaml', ''), '--accept-all']
  expect(command('--fault=delete-child', '--budget=0s', ...accepting).status).toBe(3)
  const { finding } = await reportOf({ faults: ['conflict'], budget: 0 })
  expect(finding.problems[0].type).toBe('not-reached')
})

test('an accepted leak hides no other, even if its name is random', async () => {
  const leaking = (names) => ({
    controllers: () =>
      defineController(Widget, {
        owns: [ConfigMap],
        async reconcile({ metadata: { uid } }, ctx) {
          for (const name of names)
            await ctx.apply(ConfigMap, { metadata: { name: name(uid) } }, { owner: false })
        },
      }),
    apply: ['test/testing/check/fixtures/widget.yaml'],
    faults: ['lost-reply'],
    accepted: fileWith('leak.yaml', "- cause: 'leak: ConfigMap s3-* outlives the deletion'"),
  })
  const known = (uid) => `s3-${uid}`
  expect((await reportOf(leaking([known]))).findings).toEqual([])
  const { findings } = await reportOf(leaking([known, () => 'k8s']))
  expect(findings.map(({ cause }) => cause)).toEqual(['leak: ConfigMap k8s outlives the deletion'])
})

test("a finding shows no Secret's value, however long, and wherever it is copied", async () => {
  const password = 'swordfish'.repeat(5000)
  async function reconcile(_, ctx) {
    const { data } = await ctx.get(Secret, 'login')
    await ctx.apply(ConfigMap, { metadata: { name: 'copy' }, data: { short: atob(data.short), long: 'x' } })
  }
  const { findings } = await reportOf({
    controllers: () => defineController(Widget, { owns: [ConfigMap], reads: [Secret], reconcile }),
    apply: [
      {
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 'login' },
        stringData: { short: 'swordfish', long: password },
      },
      'test/testing/check/fixtures/widget.yaml',
    ],
    faults: ['changed-input'],
  })
  expect(findings[0].cause).toBe('different-state: ConfigMap copy: data.short')
  expect(JSON.stringify(findings)).not.toContain('swordfish')
})
