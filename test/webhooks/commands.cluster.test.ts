import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { checkConvergence, installCrds } from 'evenkeel/testing'
import { defineAdmission } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { expect, inject, onTestFinished, test } from 'vitest'
import greetings from '../../examples/greeting/controller.js'
import { cli, greeting, inRepo, noServing, startCli } from '../cli/support.js'
import { startScene } from '../support/scene.js'

const [module, sample] = ['examples/versions/controller.ts', 'examples/versions/caches.yaml']

function scratch(name: string, text: string) {
  const folder = mkdtempSync(join(tmpdir(), 'evenkeel-webhooks-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  writeFileSync(join(folder, name), text)
  return join(folder, name)
}

test('dev serves conversion and admission with no flag, and again after a save', async () => {
  const source = readFileSync(inRepo(module), 'utf8')
  const copy = scratch('controller.ts', source)
  const samples = scratch('caches.yaml', readFileSync(inRepo(sample), 'utf8'))
  const dev = startCli(['dev', copy, '--apply', samples, '--no-node'])
  await dev.printed(/sessions.*Ready/)
  writeFileSync(
    copy,
    source.replace(
      /validate: [^]*?undefined,/,
      `validate: ({ spec }) => (spec.zone === 'c' ? 'c is closed' : undefined),`,
    ),
  )
  await dev.printed('Reloaded')
  writeFileSync(samples, readFileSync(samples, 'utf8').replace('zone: b', 'zone: c'))
  await dev.printed('c is closed')
  dev.child.kill('SIGINT')
  expect((await dev.ended).code).toBe(0)
})

test('check converts objects there and back, and then injects its faults', async () => {
  const { code, stdout } = await cli(['check', module, '--apply', sample, '--fault', 'crash-after'])
  expect(stdout).toMatch(/Converges in (\d+) of \1[^]*Cache v1alpha1 → v1: 500\n.*Cache v1 → v1alpha1: 500/)
  expect(code).toBe(0)
})

test('check prints the smallest object that a converter loses something of', async () => {
  const lossy = readFileSync(inRepo(module), 'utf8').replace(
    'size: spec.replicas',
    'size: spec.replicas % 10',
  )
  expect(await cli(['check', scratch('lossy.ts', lossy), '--apply', sample, '--seed', '5'])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/v1alpha1 → v1 and back, with seed 5,[^]*{"spec":{"size":10}/),
  })
})

test("in a check, an admission sees its own run's fakes", async () => {
  const report = await checkConvergence({
    kubeconfig: inject('kubeconfig'),
    apply: ['examples/greeting/greetings.yaml'],
    faults: ['crash-after'],
    setup: ({ namespace }) => ({ namespace }),
    controllers: ({ fakes }) => [
      greetings,
      defineAdmission(ConfigMap, {
        selector: 'ask',
        mutate: (map) => (map.data = { namespace: fakes.namespace }),
      }),
    ],
    invariants: {
      'it is asked': async ({ client, namespace }) =>
        (await client.create(ConfigMap, { metadata: { name: 'm', labels: { ask: '' } } }, { dryRun: true }))
          .data.namespace === namespace,
    },
  })
  expect(report.passed.length).toBeGreaterThan(1)
})

test('a controller with no webhooks loads none of their code', async () => {
  const t = await startScene()
  await installCrds(t, [greetings])
  const hooks = scratch(
    'hooks.mjs',
    `import { writeSync } from 'node:fs'
    export const load = (url, context, next) => (writeSync(2, 'loads ' + url + '\\n'), next(url, context))`,
  )
  const register = scratch(
    'register.mjs',
    `import { register } from 'node:module'\nregister('file://${hooks}')`,
  )
  const args = [
    'run',
    greeting,
    `--kubeconfig=${t.kubeconfig}`,
    `--watch-namespace=${t.namespace}`,
    ...noServing,
  ]
  const run = startCli(args, { NODE_OPTIONS: `--import=${register}` })
  await run.printed('Started')
  expect(run.output.stderr).toContain('runtime/manager/manager.js')
  expect(run.output.stderr).not.toMatch(/runtime\/webhooks\/|node-forge|fast-check/)
})
