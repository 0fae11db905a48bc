import { defineController } from 'evenkeel'
import { ConfigMap, Role, Secret } from 'evenkeel/kinds'
import { checkConvergence } from 'evenkeel/testing'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { expect, test } from 'vitest'
import { MemoryBackend } from '../../../src/testing/check/memory/backend.js'
import { scenarioOf } from '../../../src/testing/check/scenario/scenario.js'
import { Search } from '../../../src/testing/check/search.js'
import { Trials } from '../../../src/testing/check/trials.js'
import { learn } from '../../../src/testing/check/undisturbed.js'
import { Widget } from '../../support/widget.js'

const optionsFor = (controller, options?) => ({
  server: 'memory',
  controllers: () => defineController(Widget, { owns: [ConfigMap], ...controller }),
  apply: ['test/testing/check/fixtures/widget.yaml'],
  ...options,
})
const reportOf = (controller, options?) =>
  checkConvergence(optionsFor(controller, options)).catch((error) => error.report ?? Promise.reject(error))
const applying = {
  reconcile: async (_, ctx) => void (await ctx.apply(ConfigMap, { metadata: { name: 'w' } })),
}

test.for([1, 3])('each schedule repeats with the same trace, on %i replicas', async (replicas) => {
  async function traces() {
    const scenario = scenarioOf(optionsFor(applying, { replicas, shards: replicas }))
    const backend = new MemoryBackend(scenario)
    const trials = new Trials(backend, await learn(backend, scenario))
    const schedules = new Search(trials, {}).drawSchedules()
    const traces = []
    for (let number = 0; number < 10; number++)
      traces.push((await trials.try(schedules.draw(number))).result.run.environment.trace())
    backend.close()
    return traces
  }
  const first = await traces()
  expect(new Set(first).size).toBe(10)
  expect(await traces()).toEqual(first)
})

test('nothing holds on to a run that has ended', async () => {
  setFlagsFromString('--expose-gc')
  const runs = []
  const setup = () => runs[runs.push(new WeakRef({})) - 1].deref()
  await reportOf(applying, { setup, faults: ['crash-after'], schedules: 30 })
  await new Promise(setImmediate)
  runInNewContext('gc')()
  expect(runs.filter((run) => run.deref()).length).toBeLessThan(runs.length / 3)
})

test('the fakes are stopped when a simulation fails', async () => {
  let running = 0
  const setup = () => (running++, { stop: () => running-- })
  await expect(reportOf({ reconcile: () => fetch('http://127.0.0.1:1') }, { setup })).rejects.toThrow('fetch')
  expect(running).toBe(0)
})

test('a bug that needs three crashes is found by a schedule, shrunk to them, and replayed', async () => {
  const options = {
    setup: () => ({ starts: 0 }),
    controllers: ({ fakes }) => (
      fakes.starts++,
      defineController(Widget, { owns: [ConfigMap], ...applying })
    ),
    atRest: { 'it starts three times at most': ({ fakes }) => fakes.starts <= 3 },
    faults: ['crash-before', 'crash-after', 'conflict', 'slow-reply'],
  }
  const { finding, schedules, states } = await reportOf({}, { ...options, pairs: 5, schedules: 60 })
  expect(finding.plan.split('+')).toEqual(Array(3).fill(expect.stringMatching(/^crash-/)))
  expect([schedules, states > 3]).toEqual([60, true])
  const replayed = await reportOf({}, { ...options, replay: finding.replay })
  expect(replayed.finding.timeline).toEqual(finding.timeline)
})

test('the search goes on after a finding, and reports each cause once', async () => {
  const child = (ctx, name) => ctx.apply(ConfigMap, { metadata: { name } })
  const { findings, finding } = await reportOf(
    {
      async reconcile(_, ctx) {
        for (const name of ['a', 'b']) {
          if (await ctx.get(ConfigMap, name)) continue
          await child(ctx, name)
          await child(ctx, `after-${name}`)
        }
      },
    },
    { faults: ['crash-before', 'crash-after'] },
  )
  expect(findings.map(({ problems }) => problems[0].message)).toEqual([
    'ConfigMap after-a is missing',
    'ConfigMap after-b is missing',
  ])
  expect(finding).toBe(findings[0])
})

const expiring = (isFaulty) => ({
  async reconcile({ metadata: { creationTimestamp } }, ctx) {
    const left = Date.parse(creationTimestamp) + 20_000 - ctx.now()
    if (left <= 0) return ctx.deleteChild(ConfigMap, 'token')
    if (isFaulty && (await ctx.get(ConfigMap, 'first'))) return { requeueAfter: left }
    for (const name of ['first', 'token']) await ctx.apply(ConfigMap, { metadata: { name } })
    return { requeueAfter: left }
  },
})

test('a TTL that ends during a long fault is no finding, but a loss before it ends is one', async () => {
  const faults = ['silent-watch', 'lagging-watch', 'expired-watch', 'crash-after']
  const right = await reportOf(expiring(false), { faults })
  expect(right.findings).toEqual([])
  expect(right.notReached).toContain('silent-watch:0:widgets/w/status:1')
  const { finding } = await reportOf(expiring(true), { faults })
  expect([finding.plan, finding.problems[0].message]).toEqual([
    'crash-after:0:configmaps/first:1',
    'ConfigMap token is missing',
  ])
})

test('a right controller with a finalizer passes on replicas with shards', async () => {
  const controller = {
    async reconcile({ metadata: { name } }, ctx) {
      for (const part of ['a', 'b']) await ctx.apply(ConfigMap, { metadata: { name: `${name}-${part}` } })
    },
    finalizer: { name: 'test.evenkeel.dev/cleanup', cleanup() {} },
  }
  const apply = ['one', 'two', 'three'].map((name) => ({
    apiVersion: Widget.apiVersion,
    kind: 'Widget',
    metadata: { name },
    spec: {},
  }))
  const faults = ['frozen-leader', 'outage', 'stale-recreate']
  const { findings, passed } = await reportOf(controller, { apply, faults, replicas: 2, shards: 4 })
  expect([findings, passed.length > 20]).toEqual([[], true])
})

test("a timing's name alone decides its delays", async () => {
  const replay = 'timing:1003+crash-after:0:configmaps/first:1'
  const timelineWith = async (faults) => (await reportOf(expiring(true), { faults, replay })).finding.timeline
  expect(await timelineWith(['crash-after'])).toEqual(await timelineWith(undefined))
})

test('a Role that grants more than the controller has is named as the cause', async () => {
  const rules = [{ apiGroups: [''], resources: ['secrets'], verbs: ['get'] }]
  const reconcile = async (_, ctx) => void (await ctx.apply(Role, { metadata: { name: 'w' }, rules }))
  const { finding } = await reportOf({ owns: [Role], reconcile }, { faults: ['restart'] })
  expect(finding.problems[0].message).toMatch(/grants permissions that the controller does not have.*rules/)
})

test.for([false, true])('a password within another value must be the stored one: %s', async (isStored) => {
  async function reconcile(_, ctx) {
    const drawn = crypto.randomUUID()
    const keep = (name, value) =>
      ctx.apply(Secret, { metadata: { name }, stringData: { value } }, { initial: true })
    const { data } = await keep('password', drawn)
    await keep('url', `redis://:${isStored ? atob(data.value) : drawn}@cache`)
  }
  const { findings } = await reportOf({ owns: [Secret], reconcile }, { faults: ['crash-after'] })
  expect(findings.map(({ plan }) => plan)).toEqual(isStored ? [] : ['crash-after:0:secrets/password:1'])
})

test.for(['widgets/w', 'configmaps/w'])(
  'a leader that froze at a write to %s calls no other system',
  async (target) => {
    const options = {
      setup: () => ({ starts: 0, callers: [] }),
      controllers({ fakes }) {
        const number = ++fakes.starts
        async function reconcile(widget, ctx) {
          fakes.callers.push(number)
          await applying.reconcile(widget, ctx)
          fakes.callers.push(number)
        }
        const finalizer = { name: 'test.evenkeel.dev/cleanup', cleanup() {} }
        return defineController(Widget, { owns: [ConfigMap], reconcile, finalizer })
      },
      atRest: {
        'the first leader makes no call after its successor': ({ fakes: { callers } }) =>
          callers.every((each, at) => each > 1 || (callers[at - 1] ?? 1) === 1),
      },
      steps: { wait: () => new Promise((resolve) => setTimeout(resolve, 60_000)) },
      replicas: 2,
      replay: `frozen-leader:0:${target}:1`,
    }
    for (let seed = 1; seed <= 6; seed++)
      expect((await reportOf({}, { ...options, seed })).findings).toEqual([])
  },
)

test('a variable that outlives a run is named as the reason why runs differ', async () => {
  let count = 0
  const counting = { reconcile: ({ status }) => ({ status: { count: status.count ?? count++ } }) }
  const { notes } = await reportOf(counting, { faults: ['restart'] })
  expect(notes).toEqual([expect.stringMatching(/^Two runs with one seed differ.*a variable that outlives/)])
  expect((await reportOf(applying, { faults: ['restart'] })).notes).toEqual([])
})

test("the controller's clocks start at startTime, and its sleeps take no real time", async () => {
  const times = []
  const sleeping = {
    timeout: '2h',
    async reconcile(_, ctx) {
      await new Promise((resolve) => setTimeout(resolve, 3_600_000))
      times.push(...[ctx.now(), Date.now()].map((time) => new Date(time).toISOString().slice(0, 15)))
    },
  }
  await reportOf(sleeping, { startTime: '2041-03-31T00:30:00+02:00', replay: 'undisturbed' })
  expect(new Set(times)).toEqual(new Set(['2041-03-30T23:3']))
})

test.for(['frozen-leader', 'hand-over'])('after %s, another replica goes on', async (fault) => {
  const runs = []
  const options = {
    setup: () => runs[runs.push({ leaders: new Set() }) - 1],
    controllers({ fakes }) {
      const reconcile = (widget, ctx) => (fakes.leaders.add(reconcile), applying.reconcile(widget, ctx))
      return defineController(Widget, { owns: [ConfigMap], reconcile })
    },
    replicas: 2,
    faults: [fault],
    schedules: 20,
  }
  expect((await reportOf({}, options)).findings).toEqual([])
  expect(runs.some(({ leaders }) => leaders.size > 1)).toBe(true)
})

const unknown = {
  ...ConfigMap,
  group: 'resource.k8s.io',
  apiVersion: 'resource.k8s.io/v1',
  plural: 'resourceclaims',
}

test.for([
  ['calls fetch', () => fetch('http://127.0.0.1:1').catch(() => {})],
  ['does not know', (_, ctx) => ctx.client.list(unknown)],
])('what cannot be simulated is refused by name: %s', async ([cause, act]) => {
  const reconcile = async (widget, ctx) => void (await act(widget, ctx))
  await expect(reportOf({ reconcile })).rejects.toMatchObject({
    name: 'UsageError',
    message: expect.stringMatching(new RegExp(`^Cannot simulate.*${cause}.*"both" or "real"`)),
  })
})
