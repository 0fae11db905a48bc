import { defineController, TerminalError } from 'evenkeel'
import { ConfigMap, Deployment, Secret } from 'evenkeel/kinds'
import { ManualClock } from 'evenkeel/observe'
import { faults } from 'evenkeel/testing'
import { describe, expect, test } from 'vitest'
import { emptyFinalizer, finalizerName, gate, metric, publish, Widget, widgetScene } from './support.js'

const statusWrite = { verb: 'write', subresource: 'status' } as const
const widgetPatch = { verb: 'patch', resource: 'widgets', subresource: '' } as const
const once = { times: 1 }

describe('1. one reconcile of an object at a time', () => {
  test('edits during a slow reconcile merge into one more, which sees the newest', async () => {
    const t = await widgetScene()
    const slow = gate()
    await t.run({ reconcile: async (widget, ctx) => (await slow.pass(), publish(widget, ctx)) })
    await t.add()
    await slow.reached
    for (const text of ['second', 'third', 'last']) await t.edit(text)
    await t.add('b')
    await expect.poll(() => t.seen.length).toBe(2)
    expect(t.seen.map(({ metadata }) => metadata.name)).toEqual(['a', 'b'])

    t.skipRetryWaits()
    slow.open()
    await t.is('Ready')
    expect(t.seen.map(({ spec }) => spec.text)).not.toContain('second')
    expect((await t.get()).status?.text).toBe('last')
  })

  test('an object deleted during a slow reconcile is cleaned up after it, and nothing leaks', async () => {
    const t = await widgetScene()
    const [slow, steps] = [gate(), new Array<string>()]
    t.skipRetryWaits()
    await t.run({
      async reconcile(widget, ctx) {
        await slow.pass()
        await ctx.saveStatus({ id: 'outside-1' })
        steps.push('reconciled')
        return publish(widget, ctx)
      },
      finalizer: { name: finalizerName, cleanup: ({ status }) => void steps.push(`cleaned ${status?.id}`) },
    })
    await t.add()
    await slow.reached
    await t.client.delete(Widget, 'a')
    slow.open()
    await t.untilGone(Widget, 'a')
    expect(steps).toEqual(['reconciled', 'cleaned outside-1'])
    await t.untilGone(ConfigMap, 'a')
  })
})

describe("2. reads see the controller's own writes", () => {
  test('with every watch held back, ten steps in a row neither conflict nor create twice', async () => {
    const t = await widgetScene()
    await t.add()
    const started = gate()
    await t.run({
      finalizer: emptyFinalizer,
      async reconcile({ status }, ctx) {
        await started.pass()
        if (!(await ctx.get(ConfigMap, 'once')))
          await ctx.client.create(ConfigMap, { metadata: { name: 'once' } })
        const count = (status?.count ?? 0) + 1
        return count < 10
          ? { status: { count }, waiting: 'counting', requeueAfter: 0 }
          : { status: { count: 10 } }
      },
    })
    t.proxy.holdWatches()
    started.open()
    await t.is('Ready')
    expect(t.seen.map(({ status }) => status?.count ?? 0)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9])
    expect(t.proxy.count({ verb: 'create', resource: 'configmaps' })).toBe(1)
    expect(t.proxy.count({ code: 409 })).toBe(0)
  })

  test('a deleted child is gone from reads at once', async () => {
    const t = await widgetScene()
    await t.client.create(ConfigMap, { metadata: { name: 'old', labels: { old: 'yes' } } })
    await t.run({
      async reconcile(_, ctx) {
        t.proxy.holdWatches()
        await ctx.client.delete(ConfigMap, 'old')
        const left = [await ctx.get(ConfigMap, 'old'), ...(await ctx.list(ConfigMap, { selector: 'old' }))]
        return { status: { count: left.filter(Boolean).length } }
      },
    })
    await t.add()
    await t.is('Ready')
    expect((await t.get()).status?.count).toBe(0)
  })
})

describe('3. no write that changes nothing, and no reconcile for an echo', () => {
  test("a restart with code that drops a child's key removes it, and keeps another writer's", async () => {
    const t = await widgetScene()
    const applying = (data: Record<string, string>) => ({
      reconcile: async (_: Widget, ctx) =>
        void (await ctx.apply(ConfigMap, { metadata: { name: 'a' }, data })),
    })
    const first = await t.run(applying({ kept: '1', dropped: '2' }))
    await t.add()
    await t.is('Ready')
    await first.stop()
    await t.client.patch(ConfigMap, 'a', { data: { theirs: '3' } })
    t.proxy.clearRequests()

    await t.run(applying({ kept: '1' }))
    await expect
      .poll(async () => (await t.client.get(ConfigMap, 'a'))?.data)
      .toEqual({ kept: '1', theirs: '3' })
    await t.quiet()
    expect(t.writes()).toEqual(['apply configmaps a'])
  })

  test('keyed lists, server defaults and stringData cost nothing after a restart, and a rewritten value one apply', async () => {
    const t = await widgetScene()
    const deployment = (name: string, cpu: string) => ({
      metadata: { name },
      spec: {
        replicas: 0,
        selector: { matchLabels: { name } },
        template: {
          metadata: { labels: { name } },
          spec: {
            containers: [
              {
                name: 'app',
                image: 'app',
                ports: [{ containerPort: 80 }],
                env: [{ name: 'A', value: '' }],
                resources: { limits: { cpu } },
              },
            ],
          },
        },
      },
    })
    const options = {
      owns: [Deployment, Secret],
      async reconcile(_: Widget, ctx) {
        await ctx.apply(Secret, { metadata: { name: 'a' }, stringData: { key: 'value' } })
        await ctx.apply(Deployment, deployment('plain', '500m'))
        await ctx.apply(Deployment, deployment('rewritten', '0.5'))
      },
    }
    const first = await t.run(options)
    await t.add()
    await t.is('Ready')
    await first.stop()
    t.proxy.clearRequests()

    await t.run(options)
    await t.quiet()
    for (const round of ['1', '2']) {
      await t.label({ round })
      await expect.poll(() => t.seen.at(-1)?.metadata.labels).toEqual({ round })
      await t.quiet()
    }
    expect(t.writes()).toEqual(['apply deployments rewritten'])
  })

  test.each([
    ['the child', ConfigMap, { data: { text: 'theirs' } }],
    ['the object', Widget, { metadata: { labels: { edited: 'yes' } } }],
  ])("someone's change to %s between our write and its echo starts a reconcile", async (_, kind, patch) => {
    const t = await widgetScene()
    await t.run()
    const held = t.proxy.inject(
      statusWrite,
      faults.after(() => t.client.patch(kind, 'a', patch)),
      once,
    )
    await t.add()
    await held.reached
    await expect.poll(() => t.seen.length).toBe(2)
    await t.quiet()
    expect(t.seen).toHaveLength(2)
    expect((await t.client.get(ConfigMap, 'a'))?.data).toEqual({ text: 'first' })
  })

  test('a deletion is never an echo', async () => {
    const t = await widgetScene()
    await t.run({
      reconcile: (widget, ctx) =>
        widget.spec.text === 'first' ? publish(widget, ctx) : ctx.delete(ConfigMap, 'a'),
    })
    await t.add()
    await t.is('Ready')
    await t.edit('none')
    await expect.poll(() => t.seen.length).toBe(3)
    await t.quiet()
    expect(t.writes().filter((write) => write.startsWith('delete'))).toEqual(['delete configmaps a'])
  })

  test("one controller's write is news to another", async () => {
    const t = await widgetScene()
    const told: string[] = []
    const other = defineController(ConfigMap, { reconcile: ({ data }) => void told.push(data?.text ?? '') })
    await t.start([t.define(), other])
    await t.add()
    await expect.poll(() => told).toContain('first')
    expect(t.proxy.count({ verb: 'watch', resource: 'configmaps', code: 200 })).toBe(1)
  })
})

describe('4. a stale decision never overwrites a newer one', () => {
  test('after a conflict over a label, the same status is sent again with no new decision', async () => {
    const t = await widgetScene()
    t.skipRetryWaits()
    await t.run()
    const retried = t.proxy.hold(statusWrite, { skip: 1 })
    t.proxy.inject(
      statusWrite,
      faults.before(() => t.label({ rival: 'yes' })),
      once,
    )
    await t.add()
    await retried.reached
    expect(t.seen).toHaveLength(1)
    retried.remove()
    await t.is('Ready')
    await t.quiet()
    expect(
      t.proxy.requests(statusWrite).map(({ code, query }) => [code, query.force, query.fieldManager]),
    ).toEqual([
      [409, 'true', 'evenkeel/widget'],
      [200, 'true', 'evenkeel/widget'],
    ])
  })

  test.each([
    ['an edit', (t) => t.edit('newer')],
    [
      'a new object of the same name',
      async (t) => (await t.client.delete(Widget, 'a'), t.add('a', { text: 'newer' })),
    ],
  ])('after %s, the old status never lands', async (_, change) => {
    const t = await widgetScene()
    t.skipRetryWaits()
    await t.run({ reconcile: ({ spec }) => ({ status: { text: spec.text } }) })
    const raced = t.proxy.inject(
      statusWrite,
      faults.before(() => change(t)),
      once,
    )
    await t.add()
    await raced.reached
    await t.is('Ready')
    await t.quiet()
    const landed = t.proxy.requests({ ...statusWrite, code: 200 })
    expect(landed.map(({ body }) => body.status.text)).toEqual(['newer'])
  })

  test('a status that someone else has moved on is decided again, from theirs', async () => {
    const t = await widgetScene()
    t.skipRetryWaits()
    await t.run({ reconcile: ({ status }) => ({ status: { phase: status?.phase ?? 'Running' } }) })
    const finish = () =>
      t.client.patch(Widget, 'a', { status: { phase: 'Succeeded' } }, { subresource: 'status' })
    t.proxy.inject(statusWrite, faults.before(finish), once)
    await t.add()
    await t.is('Ready')
    expect((await t.get()).status?.phase).toBe('Succeeded')
  })

  test.each([0, 1, 3])(
    'a budget of %i retries gives one more write than that, one warning, and no failure',
    async (retries) => {
      const t = await widgetScene()
      const manager = await t.run({ conflictRetry: { retries, baseMs: 0 } })
      const conflicts = t.proxy.inject(statusWrite, faults.conflict())
      await t.add()
      await expect.poll(() => metric(manager, 'evenkeel_errors_total', { class: 'Transient' })).toBe(1)
      await t.quiet()
      expect(conflicts.hits).toBe(retries + 1)
      expect(t.logs.filter(({ level }) => level === 'warn')).toMatchObject([
        {
          object: `${t.namespace}/a`,
          operation: 'status',
          tries: retries + 1,
          reason: 'Conflict',
          code: 409,
        },
      ])
      expect(await metric(manager, 'evenkeel_conflicts_total')).toBe(retries + 1)
      expect(await metric(manager, 'evenkeel_conflict_retries_exhausted_total')).toBe(1)

      conflicts.remove()
      t.skipRetryWaits()
      await t.is('Ready')
      expect(await t.events()).toEqual([])
    },
  )
})

describe('5. finalizers', () => {
  test('it is stored before the first reconcile, unless `when` says that none is needed', async () => {
    const t = await widgetScene()
    await t.run({ finalizer: { ...emptyFinalizer, when: ({ spec }) => spec.text !== 'template' } })
    await t.add()
    await t.is('Ready')
    await t.add('b', { text: 'template' })
    await t.is('Ready', 'b')
    expect(t.seen.map(({ metadata }) => metadata.finalizers)).toEqual([[finalizerName], undefined])
  })

  test('cleanup throws twice, and the finalizer stays until the third try', async () => {
    const t = await widgetScene()
    const errors = [new Error('down'), new TerminalError('refused')]
    const cleanup = () => (errors.length > 0 ? Promise.reject(errors.shift()) : undefined)
    await t.run({ retry: { delays: [] }, finalizer: { name: finalizerName, cleanup } })
    await t.add()
    await t.is('Ready')
    await t.client.delete(Widget, 'a')
    for (const [index, message] of ['down', 'refused'].entries()) {
      await t.untilRetryCount(index + 1)
      expect((await t.standing(Widget, 'a'))?.message).toBe(`Cleanup failed: ${message}`)
      await t.clock.advance(await t.nextRetry())
    }
    await t.untilGone(Widget, 'a')
  })

  test('cleanup that is waiting holds the object, and runs again when it asked to', async () => {
    const t = await widgetScene()
    let done = false
    const cleanup = () => (done ? undefined : { waiting: 'for the disk', requeueAfter: '30s' })
    await t.run({ finalizer: { name: finalizerName, cleanup } })
    await t.add()
    await t.is('Ready')
    await t.client.delete(Widget, 'a')
    await t.is('for the disk')
    await t.quiet()
    done = true
    await t.clock.advance('30s')
    await t.untilGone(Widget, 'a')
  })

  test('one that someone adds between our read and our patch is kept', async () => {
    const t = await widgetScene()
    t.skipRetryWaits()
    await t.run({ finalizer: emptyFinalizer })
    const add = () => t.client.patch(Widget, 'a', { metadata: { finalizers: ['other.io/theirs'] } })
    t.proxy.inject(widgetPatch, faults.before(add), once)
    await t.add()
    await t.is('Ready')
    expect((await t.get()).metadata.finalizers).toEqual(['other.io/theirs', finalizerName])
  })

  test('one that someone removes between our read and our patch is not restored', async () => {
    const t = await widgetScene()
    t.skipRetryWaits()
    await t.run({ finalizer: emptyFinalizer })
    await t.add('a', {}, { finalizers: ['other.io/theirs'] })
    await t.is('Ready')
    const remove = () => t.client.patch(Widget, 'a', { metadata: { finalizers: [finalizerName] } })
    t.proxy.inject(widgetPatch, faults.before(remove), once)
    await t.client.delete(Widget, 'a')
    await t.untilGone(Widget, 'a')
    await t.quiet()
    await expect.poll(() => t.proxy.requests(widgetPatch).map(({ code }) => code)).toEqual([200, 422, 200])
  })

  test('a label patch is worked out again after a conflict', async () => {
    const t = await widgetScene()
    t.skipRetryWaits()
    await t.run({
      async reconcile(widget, ctx) {
        await ctx.patch(Widget, widget, ({ metadata }) => ({
          metadata: { labels: { copy: metadata.labels?.source } },
        }))
      },
    })
    t.proxy.inject(
      widgetPatch,
      faults.before(() => t.label({ source: 'new' })),
      once,
    )
    await t.add('a', {}, { labels: { source: 'old' } })
    await t.is('Ready')
    expect(t.proxy.requests({ ...widgetPatch, code: 200 }).map(({ body }) => body.metadata.labels)).toEqual([
      { copy: 'new' },
    ])
  })
})

describe('6. deleted objects and lost responses', () => {
  test.each([
    ['its status', () => ({ status: { text: 'late' } })],
    ['saveStatus', (_, ctx) => ctx.saveStatus({ id: 'late' })],
    [
      'ctx.patch',
      async (widget, ctx) =>
        void (await ctx.patch(Widget, widget, { metadata: { labels: { late: 'yes' } } })),
    ],
    [
      'ctx.apply',
      async (_, ctx) => void (await ctx.apply(Widget, { metadata: { name: 'a', labels: { late: 'yes' } } })),
    ],
    [
      'ctx.client.apply',
      async (_, ctx) =>
        void (await ctx.client.apply(Widget, { metadata: { name: 'a', labels: { late: 'yes' } } })),
    ],
  ])('a late write by %s does not bring the object back', async (_, reconcile) => {
    const t = await widgetScene()
    t.skipRetryWaits()
    await t.run({ reconcile })
    const late = t.proxy.inject(
      { verb: 'write', resource: 'widgets' },
      faults.before(() => t.client.delete(Widget, 'a')),
      once,
    )
    await t.add()
    await late.reached
    await t.quiet()
    expect(await t.get()).toBeUndefined()
    expect(t.logs.filter(({ level }) => level === 'warn' || level === 'error')).toEqual([])
  })

  test('a write whose response is lost is resolved by reading, not by writing again', async () => {
    const t = await widgetScene()
    t.skipRetryWaits()
    await t.add()
    const lost = t.proxy.inject({ verb: 'apply', resource: 'configmaps' }, [faults.lostReply()], once)
    await t.run({ reconcile: (widget, ctx) => (t.proxy.holdWatches(), publish(widget, ctx)) })
    await t.is('Ready')
    expect(lost.hits).toBe(1)
    expect(t.writes()).toEqual(['apply configmaps a', 'apply widgets/status a'])
    expect((await t.get()).status?.retryCount).toBe(0)
  })
})

describe('7. conditions by kstatus rules', () => {
  const summary = ({ status }: Widget) =>
    status?.conditions?.map(({ type, status, reason }) => `${type}=${status} ${reason}`)

  test('an object that no controller has seen says so', async () => {
    const t = await widgetScene()
    await t.add()
    expect((await t.get()).status).toEqual({ observedGeneration: -1 })
  })

  test('waiting, failed and ready each take one write, and follow the generation', async () => {
    const t = await widgetScene()
    const results = {
      first: { waiting: 'for a disk' },
      bad: { failed: { reason: 'NoDisk', message: 'It is gone' } },
      good: {},
    }
    await t.run({ reconcile: ({ spec }) => results[spec.text] })
    await t.add()
    await t.is('Reconciling')
    expect(summary(await t.get())).toEqual(['Ready=False Waiting', 'Reconciling=True Waiting'])
    await t.edit('bad')
    await t.is('Stalled')
    expect(summary(await t.get())).toEqual(['Ready=False NoDisk', 'Stalled=True NoDisk'])
    await t.edit('good')
    await t.is('Ready')
    const widget = await t.get()
    expect(summary(widget)).toEqual(['Ready=True Reconciled'])
    expect([widget.status?.observedGeneration, widget.status?.conditions?.[0]?.observedGeneration]).toEqual([
      3, 3,
    ])
    expect(t.writes()).toHaveLength(3)
  })

  test("the user's conditions get their times, which move only when they do, and cannot be the runtime's", async () => {
    const t = await widgetScene()
    await t.run({
      reconcile: ({ spec }) => ({
        status: {
          conditions: [
            { type: 'Built', status: spec.text === 'done' ? 'True' : 'False' },
            { type: 'Ready', status: 'False' },
          ],
        },
      }),
    })
    const builtAt = async () => {
      await t.is('Ready')
      return Date.parse(
        (await t.get()).status!.conditions!.find(({ type }) => type === 'Built')!.lastTransitionTime,
      )
    }
    await t.add()
    const first = await builtAt()
    await t.clock.advance('1m')
    await t.edit('still not')
    expect(await builtAt()).toBe(first)
    await t.edit('done')
    expect(await builtAt()).toBe(first + 60_000)
  })
})

describe('8. a broken watch loses no change', () => {
  test.each(['cutWatches', 'expireWatches', 'silenceWatches'] as const)('%s', async (harm) => {
    const t = await widgetScene()
    const connectionClock = new ManualClock()
    const manager = await t.run({}, { connectionClock })
    for (const name of ['edited', 'deleted', 'replaced']) await t.add(name).then(() => t.is('Ready', name))
    await t.quiet()

    const held = t.proxy.holdWatches({ resource: 'widgets' })
    await t.edit('second', 'edited')
    await t.client.delete(Widget, 'deleted')
    await t.client.delete(Widget, 'replaced')
    await t.add('replaced', { text: 'second' })
    await t.add('added', { text: 'second' })
    expect(t.proxy[harm]({ resource: 'widgets' })).toBe(1)
    held.remove()
    if (harm === 'silenceWatches') await connectionClock.advance('90s')

    t.skipRetryWaits()
    const states = () => (
      connectionClock.skip('retry'),
      manager
        .inspect()
        .map(({ name }) => name)
        .sort()
    )
    await expect.poll(states).toEqual(['added', 'edited', 'replaced'])
    for (const name of ['added', 'edited', 'replaced'])
      await expect
        .poll(async () => (connectionClock.skip('retry'), (await t.client.get(ConfigMap, name))?.data?.text))
        .toBe('second')
  })

  test('a healthy watch streams for two minutes on one connection, with no error', async () => {
    const t = await widgetScene()
    const connectionClock = new ManualClock()
    await t.run({}, { connectionClock })
    await t.add().then(() => t.is('Ready'))
    for (const text of ['a', 'b', 'c', 'd']) {
      await t.edit(text)
      await t.is('Ready')
      await t.quiet()
      await connectionClock.advance('30s')
    }
    // An older server first refuses the watch that would stream the list.
    expect(t.proxy.count({ verb: 'watch', resource: 'widgets', code: 200 })).toBe(1)
    expect(t.logs.filter(({ level }) => level === 'warn' || level === 'error')).toEqual([])
  })
})
