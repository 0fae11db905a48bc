import { crdOf, createClient, createManager, defineController, defineResource, standingOf } from 'evenkeel'
import { ConfigMap, Namespace, Pod } from 'evenkeel/kinds'
import { createLogger } from 'evenkeel/observe'
import { checkConvergence } from 'evenkeel/testing'
import { randomBytes } from 'node:crypto'
import { describe, inject, test } from 'vitest'
import { Widget } from '../../support/widget.js'

const kubeconfig = inject('kubeconfig')
const suffix = () => randomBytes(4).toString('hex')
const pod = {
  metadata: { name: 'w' },
  spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'none' }] },
}

const checkOn = (server) => (controller, options?) =>
  checkConvergence({
    server,
    kubeconfig: server === 'real' ? kubeconfig : undefined,
    controllers: () => defineController(Widget, controller),
    apply: ['test/testing/check/fixtures/widget.yaml'],
    faults: ['crash-after'],
    ...options,
  })
const findingOf = (checking) =>
  checking.then(
    () => undefined,
    (error) => error.report?.finding ?? Promise.reject(error),
  )

describe.concurrent.for(['real', 'memory'])('checkConvergence with the server %s', (server) => {
  const check = checkOn(server)

  test('accepts a random name that the controller finds again', async ({ expect }) => {
    const report = await check({
      owns: [ConfigMap],
      async reconcile({ metadata }, ctx) {
        const labels = { of: metadata.uid }
        const [child] = await ctx.list(ConfigMap, { selector: labels })
        const made = await ctx.apply(ConfigMap, {
          metadata: { name: child?.metadata.name ?? `w-${suffix()}`, labels },
        })
        return { status: { id: made.metadata.name } }
      },
    })
    expect(report.passed).toEqual(['crash-after:0:configmaps/w-*:1', 'crash-after:0:widgets/w/status:1'])
    expect(report.varying).toEqual(['ConfigMap:metadata.labels.of', 'Widget:status.id'])
  })

  test('leaves out the fields and kinds that it is told to ignore', async ({ expect }) => {
    const controller = {
      async reconcile(_, ctx) {
        await ctx.apply(ConfigMap, { metadata: { name: 'kept' } }, { owner: false })
        return { status: { count: Date.now() } }
      },
    }
    const report = await check(controller, {
      faults: ['restart'],
      ignore: ['Widget:status.co*', 'ConfigMap'],
    })
    expect(report.passed).toEqual(['restart:0'])
  })

  test('skips the waits of a bounded policy, and holds a deadline until the clock is moved', async ({
    expect,
  }) => {
    const phases = []
    const look = async ({ client }) => phases.push((await client.get(Widget, 'w')).status.phase)
    await check(
      {
        retry: { delays: ['1h', '2h'] },
        reconcile({ status }, ctx) {
          if (ctx.attempt < 2 && !status.count) throw new Error('Not yet')
          const count = status.count ?? ctx.now() + 3_600_000
          return ctx.now() < count
            ? { status: { count, phase: 'Alive' }, requeueAfter: count - ctx.now() }
            : { status: { phase: 'Expired' } }
        },
      },
      { replay: 'undisturbed', steps: { look, wait: ({ advance }) => advance('1h'), 'look again': look } },
    )
    expect(phases.join(' ')).toMatch(/^(Alive Expired ?){2,}$/)
  })

  test.runIf(server === 'real')(
    'plays pods, and a double of another controller for a CRD that is applied',
    async ({ expect }) => {
      const Build = defineResource({ group: 'check.evenkeel.dev', version: 'v1', kind: 'Build' })
      const report = await check(
        {
          owns: [Pod, Build],
          async reconcile(_, ctx) {
            if (standingOf(await ctx.apply(Build, { metadata: { name: 'w' }, spec: {} }))?.state !== 'Ready')
              return { waiting: 'to build' }
            const [{ state }] = (await ctx.createOnce(Pod, pod)).status.containerStatuses ?? [{}]
            return state?.terminated
              ? { failed: `Exit code ${state.terminated.exitCode}` }
              : { waiting: 'to run' }
          },
        },
        {
          apply: [crdOf(Build), 'test/testing/check/fixtures/widget.yaml'],
          async setup({ kubeconfig, namespace }) {
            const controllers = [defineController(Build, { reconcile() {} })]
            const builder = createManager({
              kubeconfig,
              controllers,
              namespaces: [namespace],
              log: createLogger({ level: 'silent' }),
            })
            await builder.start()
            return builder
          },
          pods: () => ({ ends: 'never' }),
          steps: { fail: ({ endPod }) => endPod('w', { exitCode: 3 }) },
          replay: 'crash-after:0:pods/w:1',
        },
      )
      expect(report.passed).toEqual(['crash-after:0:pods/w:1'])
      expect(report.undisturbed).toEqual(['Widget w: Stalled (Failed: Exit code 3)'])
    },
  )

  test('takes turns in a named namespace, clears it away, and says what the budget did not reach', async ({
    expect,
  }) => {
    const namespace = `named-${suffix()}`
    const apply = [
      { apiVersion: Widget.apiVersion, kind: 'Widget', metadata: { namespace, name: 'w' }, spec: {} },
    ]
    const options = { apply, budget: 0, partial: true, faults: ['conflict', 'lost-reply'] }
    const report = await check({ reconcile() {} }, options)
    expect(report.passed).toEqual([`lost-reply:0:widgets/${namespace}/w/status:1`])
    expect(report.notReached).toEqual([`conflict:0:widgets/${namespace}/w/status:1`])
    expect(await createClient({ kubeconfig }).get(Namespace, namespace)).toBeUndefined()
  })

  test('fails on a plan that was not reached if it is strict', async ({ expect }) => {
    const options = {
      budget: 0,
      concurrency: 1,
      faults: ['conflict', 'lost-reply', 'restart'],
      skip: ['restart'],
      strict: true,
    }
    const { problems } = await findingOf(check({ reconcile() {} }, options))
    expect(problems).toEqual([{ type: 'not-reached', message: 'conflict:0:widgets/w/status:1' }])
  })

  test('fails if it is strict and no fault applies', async ({ expect }) => {
    const { problems } = await findingOf(check({ reconcile() {} }, { faults: ['late'], strict: true }))
    expect(problems).toEqual([{ type: 'not-reached', message: 'late' }])
  })

  test('draws the pairs with its seed, and replays one', async ({ expect }) => {
    const pairsOf = async (options) =>
      (
        await check(
          { reconcile() {} },
          { faults: ['conflict', 'unavailable', 'lost-reply', 'crash-before'], pairs: 2, ...options },
        )
      ).passed.filter((plan) => plan.includes('+'))
    const [first, again, other] = await Promise.all([1, 1, 2].map((seed) => pairsOf({ seed })))
    expect(first).toHaveLength(2)
    expect(again).toEqual(first)
    expect(other).not.toEqual(first)
    expect(await pairsOf({ replay: first[0] })).toEqual([first[0]])
  })

  test('checks an assertion in atRest only when a step has settled', async ({ expect }) => {
    const seen = []
    const look = async ({ client }) => void seen.push((await client.get(Widget, 'w'))?.status?.text)
    await check(
      { reconcile: () => ({ status: { text: 'done' } }) },
      { replay: 'undisturbed', atRest: { look } },
    )
    expect(seen.map(String).join(' ')).toMatch(/^(done undefined ?){2,}$/)
  })

  test.for([
    [{ steps: { edit: () => Promise.reject(new Error('No good')) } }, 'edit', 'Step "edit" failed: No good'],
    [
      { invariants: { 'it exists': async ({ client }) => Boolean(await client.get(Widget, 'w')) } },
      'delete',
      'Invariant "it exists" does not hold',
    ],
  ])('reports a failed assertion in %o', async ([options, step, message], { expect }) => {
    expect(await findingOf(check({ reconcile() {} }, options))).toMatchObject({
      step,
      problems: [{ type: 'assertion', message }],
    })
  })

  test.for([
    ['never returns', () => new Promise(() => {})],
    ['always asks to run again at once', () => ({ waiting: 'for nothing', requeueAfter: 0 })],
  ])('gives up on a reconcile that %s', async ([, reconcile], { expect }) => {
    const { problems } = await findingOf(check({ reconcile }, { stepTimeout: '1s' }))
    const message = expect.stringMatching(/^After (1s|a great many events), a reconcile is still running$/)
    expect(problems).toEqual([{ type: 'stuck', message }])
  })

  test('passes on the error of a pod script', async ({ expect }) => {
    const controller = { owns: [Pod], reconcile: async (_, ctx) => void (await ctx.createOnce(Pod, pod)) }
    await expect(check(controller, { pods: () => Promise.reject(new Error('Bad script')) })).rejects.toThrow(
      /^Bad script$/,
    )
  })
})

describe.concurrent('checkConvergence', () => {
  const check = checkOn('memory')

  test.for([
    [{ controllers: defineController(Widget, { reconcile() {} }) }, 'so that a crash can drop their memory'],
    [{ controllers: 'test/support/widget.ts' }, 'default export of test/support/widget.ts must be'],
    [{ controllers: 'absent.ts' }, 'Cannot load absent.ts'],
    [{ apply: [] }, 'nothing to check. Apply a Widget'],
    [{ apply: 'widget.yaml' }, 'must be lists'],
    [{ steps: [() => {}] }, 'functions by name'],
    [{ faults: ['flood'] }, 'no fault "flood"'],
    [{ ignore: ['.status'] }, 'Cannot ignore ".status"'],
    [{ replay: 'restart:7' }, 'not a plan for this scenario'],
    [{ replay: 'conflict:0:secrets/w:1' }, 'did not happen'],
    [{ replay: 'late:0:secrets/absent:1' }, 'not a plan for this scenario'],
    [{ skip: ['crash-after'] }, 'Every fault is skipped'],
    [{ strict: true, partial: true }, 'either strict or partial'],
    [{ accepted: 'absent.yaml' }, 'Cannot read the accepted findings in absent.yaml'],
    [{ faults: ['revert'] }, 'Add one of edited'],
    [{ pairs: -1 }, 'pairs must be a whole number'],
    [{ exec: 'true' }, 'either controllers or exec'],
    [{ budget: 'long' }, 'not a duration'],
    [{ step: {} }, 'no option "step"'],
    [{ server: 'fake' }, 'server must be'],
    [{ server: 'real', replicas: 3 }, 'Only a simulation has replicas'],
    [{ server: 'real', schedules: 5 }, 'Only a simulation has schedules'],
    [{ server: 'real', faults: ['outage'] }, 'Only a simulation has the fault outage'],
    [{ kubeconfig }, 'Leave kubeconfig out'],
    [{ schedules: 1.5 }, 'schedules must be a whole number'],
    [{ replicas: 17 }, 'from 1 to 16'],
    [{ startTime: '2031-02-30T00:00:00Z' }, 'must be a date'],
    [{ shards: 0 }, 'shards must be'],
    [{ startTime: '2030-03-31T02:30:00' }, 'a time with its zone'],
    [{ controllers: undefined, server: undefined, exec: 'true', startTime: 0 }, 'Leave startTime out'],
    // The real server would pass these without trying what they ask for.
    ...[
      { faults: ['outage'] },
      { replay: 'timing:1+crash-after:0:widgets/w/status:1' },
      { replicas: 3, strict: true },
    ].map((options) => [
      { ...options, server: 'both', kubeconfig, setup: (place) => ({ path: place.kubeconfig }) },
      'cannot be simulated: the code under test needs a kubeconfig',
    ]),
  ])('refuses %o', async ([options, fix], { expect }) => {
    await expect(check({ reconcile() {} }, options)).rejects.toMatchObject({
      name: 'UsageError',
      message: expect.stringContaining(fix),
    })
  })
})

test('an input that was in the cluster before the check is neither deleted nor changed', async ({
  expect,
}) => {
  const client = createClient({ kubeconfig })
  const metadata = { namespace: 'default', name: `theirs-${suffix()}` }
  const theirs = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { key: 'value' } }
  const { uid } = (await client.create(ConfigMap, theirs)).metadata
  const report = await checkOn('real')(
    { watches: [ConfigMap], reconcile: async (_, ctx) => void (await ctx.get(ConfigMap, metadata)) },
    {
      apply: [theirs, 'test/testing/check/fixtures/widget.yaml'],
      faults: ['gone', 'changed-input', 'restart'],
    },
  )
  expect(report.passed).toEqual(['restart:0'])
  expect(await client.get(ConfigMap, metadata)).toMatchObject({ metadata: { uid }, data: theirs.data })
})
