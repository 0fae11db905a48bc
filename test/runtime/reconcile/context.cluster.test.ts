import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Event, Pod, Secret, ServiceAccount } from 'evenkeel/kinds'
import { faults, installCrds } from 'evenkeel/testing'
import { describe, expect, test } from 'vitest'
import { emptyFinalizer, gate, publish, range, Widget, widgetScene } from '../support.js'

describe('reading', () => {
  const copying = async ({ spec }: Widget, ctx) => {
    const source = await ctx.get(ConfigMap, spec.uses)
    return source ? { status: { text: source.data.text } } : { waiting: 'for its source' }
  }

  test('a change to a watched object reconciles those that read it, and no others', async () => {
    const t = await widgetScene()
    await t.run({ owns: [], watches: [ConfigMap], reconcile: copying })
    await Promise.all([t.add('a', { uses: 'one' }), t.add('b', { uses: 'two' })])
    await Promise.all([t.is('Waiting'), t.is('Waiting', 'b')])
    await t.client.create(ConfigMap, { metadata: { name: 'one' }, data: { text: 'here' } })
    await t.is('Ready')
    await t.client.delete(ConfigMap, 'one')
    await t.is('Waiting')
    expect(t.seen.filter(({ metadata }) => metadata.name === 'b')).toHaveLength(1)
    expect(t.proxy.count({ verb: 'get', resource: 'configmaps' })).toBe(0)
  })

  test('a metadata-only watch wakes its readers, who get the whole object from the server', async () => {
    const t = await widgetScene()
    await t.run({ owns: [], watches: [{ kind: ConfigMap, metadataOnly: true }], reconcile: copying })
    await t.add('a', { uses: 'one' }).then(() => t.is('Waiting'))
    await t.client.create(ConfigMap, { metadata: { name: 'one' }, data: { text: 'whole' } })
    await t.is('Ready')
    expect((await t.get()).status?.text).toBe('whole')
    expect(t.proxy.count({ verb: 'get', resource: 'configmaps' })).toBe(2)
  })

  test('`live` and kinds that are not watched go to the server', async () => {
    const t = await widgetScene()
    await t.run({
      reads: [Secret],
      async reconcile(_, ctx) {
        await Promise.all([
          ctx.get(ConfigMap, 'cached'),
          ctx.get(ConfigMap, 'live', { live: true }),
          ctx.get(Secret, 'read'),
        ])
      },
    })
    await t.add().then(() => t.is('Ready'))
    expect(
      t.proxy
        .requests({ verb: 'get', namespace: t.namespace })
        .map(({ name }) => name)
        .sort(),
    ).toEqual(['live', 'read'])
  })

  test('a list by selector or index follows objects in and out', async () => {
    const t = await widgetScene()
    await t.run({
      owns: [],
      watches: [{ kind: ConfigMap, indexes: { colour: (map) => map.data?.colour } }],
      async reconcile(_, ctx) {
        const lists = [{ selector: { tier: 'web' } }, { index: { name: 'colour', value: 'red' } }]
        const found = await Promise.all(lists.map((options) => ctx.list(ConfigMap, options)))
        return {
          status: { text: JSON.stringify(found.map((list) => list.map(({ metadata }) => metadata.name))) },
        }
      },
    })
    const found = async () => JSON.parse((await t.get()).status?.text ?? '[]')
    t.proxy.clearRequests()
    await t.add()
    await t.client.create(ConfigMap, {
      metadata: { name: 'x', labels: { tier: 'web' } },
      data: { colour: 'red' },
    })
    await expect.poll(found).toEqual([['x'], ['x']])
    await t.client.patch(ConfigMap, 'x', { data: { colour: 'blue' } })
    await expect.poll(found).toEqual([['x'], []])
    await t.client.patch(ConfigMap, 'x', { metadata: { labels: { tier: null } } })
    await expect.poll(found).toEqual([[], []])
    expect(t.proxy.count({ verb: 'list' })).toBe(0)
  })

  test('`map` finds objects through an index', async () => {
    const t = await widgetScene()
    await t.run({
      indexes: { uses: ({ spec }) => spec.uses },
      watches: [{ kind: Secret, map: (secret, widgets) => widgets.byIndex('uses', secret.metadata.name) }],
    })
    await t.add('a', { uses: 'key' }).then(() => t.is('Ready'))
    await t.add('b').then(() => t.is('Ready', 'b'))
    await t.client.create(Secret, { metadata: { name: 'key' } })
    await expect.poll(() => t.seen.map(({ metadata }) => metadata.name)).toEqual(['a', 'b', 'a'])
  })

  test('an optional kind does not hold up the start, and is picked up when it is installed', async () => {
    const t = await widgetScene()
    const Late = defineResource({ group: `${t.namespace}.example.com`, version: 'v1', kind: 'Late' })
    const theirs = defineResource({ ...Late.definition, external: true })
    await t.run({
      watches: [{ kind: theirs, optional: true }],
      reconcile: async (_, ctx) =>
        ctx.isServed(theirs) ? {} : { waiting: `found ${(await ctx.list(theirs)).length}` },
    })
    await t.add().then(() => t.is('found 0'))
    await installCrds(t, [Late])
    await t.is('Ready')
  })

  test('changing an object that was handed out does not change the cache', async () => {
    const t = await widgetScene()
    await t.run({
      async reconcile(widget, ctx) {
        const result = await publish(widget, ctx)
        for (const object of [widget, await ctx.get(Widget, 'a'), ...(await ctx.list(Widget))])
          object!.spec.text = 'spoilt'
        ;(await ctx.get(ConfigMap, 'a'))!.data!.text = 'spoilt'
        return result
      },
      resync: '1m',
    })
    await t.add().then(() => t.is('Ready'))
    await t.quiet()
    await t.clock.advance('1m')
    await expect.poll(() => t.seen.map(({ spec }) => spec.text)).toEqual(['first', 'first'])
    await t.quiet()
    expect(t.writes()).toHaveLength(2)
  })
})

describe('apply', () => {
  test('a child that is edited or deleted is restored', async () => {
    const t = await widgetScene()
    const text = async () => (await t.client.get(ConfigMap, 'a'))?.data?.text
    t.skipRetryWaits()
    await t.run()
    const { metadata } = await t.add()
    await t.is('Ready')
    expect((await t.client.get(ConfigMap, 'a'))?.metadata.ownerReferences).toMatchObject([
      { uid: metadata.uid, controller: true },
    ])
    await t.client.patch(ConfigMap, 'a', { data: { text: 'theirs' } })
    await expect.poll(text).toBe('first')
    await t.client.delete(ConfigMap, 'a')
    await expect.poll(text).toBe('first')
  })

  test('an object that is not ours is left alone, even one that appears just before our write, until it goes', async () => {
    const t = await widgetScene()
    t.skipRetryWaits()
    await t.run()
    const squat = () => t.client.create(ConfigMap, { metadata: { name: 'a' }, data: { text: 'theirs' } })
    t.proxy.inject({ verb: 'apply', resource: 'configmaps' }, faults.before(squat), { times: 1 })
    await t.add()
    expect((await t.is('NotOwned')).message).toContain('{ adopt: true }')
    expect((await t.client.get(ConfigMap, 'a'))?.data).toEqual({ text: 'theirs' })
    await t.client.delete(ConfigMap, 'a')
    await t.is('Ready')
  })

  test('`adopt` takes an object over, and `owner: false` sets no owner', async () => {
    const t = await widgetScene()
    await t.client.create(ConfigMap, { metadata: { name: 'found' } })
    await t.run({
      async reconcile({ spec: { text } }, ctx) {
        await ctx.apply(ConfigMap, { metadata: { name: 'found' }, data: { text } }, { adopt: true })
        await ctx.apply(ConfigMap, { metadata: { name: 'free' }, data: { text } }, { owner: false })
      },
    })
    await t.add().then(() => t.is('Ready'))
    await t.edit('second').then(() => t.is('Ready'))
    await t.client.delete(Widget, 'a')
    await t.untilGone(ConfigMap, 'found')
    expect(await t.client.get(ConfigMap, 'free')).toMatchObject({ data: { text: 'second' } })
  })

  test('`prune` deletes only after a Ready pass', async () => {
    const t = await widgetScene()
    await t.run({
      owns: [{ kind: ConfigMap, prune: true }],
      async reconcile({ spec: { text } }, ctx) {
        await ctx.apply(ConfigMap, { metadata: { name: text } })
        return text === 'unsure' ? { waiting: 'to be sure' } : {}
      },
    })
    await t.add().then(() => t.is('Ready'))
    await t.edit('unsure').then(() => t.is('Waiting'))
    expect(t.proxy.count({ verb: 'delete' })).toBe(0)
    await t.edit('last').then(() => t.is('Ready'))
    expect(
      t.proxy
        .requests({ verb: 'delete' })
        .map(({ name }) => name)
        .sort(),
    ).toEqual(['first', 'unsure'])
  })
})

describe('createOnce', () => {
  const pod = { metadata: { name: 'job' }, spec: { containers: [{ name: 'main', image: 'none' }] } }
  const reconcile = async (_, ctx) =>
    (await ctx.createOnce(Pod, pod)) ? { waiting: 'it runs' } : { failed: 'it is gone' }

  test.each([0, 1, 2])(
    'a crash after write %i, and a deletion while we are down, never give a second',
    async (skip) => {
      const t = await widgetScene()
      await expect.poll(() => t.client.get(ServiceAccount, 'default')).toBeDefined()
      const manager = await t.run({ owns: [Pod], reconcile })
      t.proxy.inject(
        { verb: 'write' },
        faults.after(() => manager.abort()),
        { skip, times: 1 },
      )
      await t.add()
      await manager.stopped
      await t.client.delete(Pod, 'job')

      t.skipRetryWaits()
      await t.run({ owns: [Pod], reconcile })
      await t.is('it is gone')
      await t.untilGone(Pod, 'job')
      expect(t.proxy.count({ verb: 'create', resource: 'pods' })).toBe(1)
    },
  )

  test('a child is let go if its owner is deleted before it is recorded', async () => {
    const t = await widgetScene()
    await expect.poll(() => t.client.get(ServiceAccount, 'default')).toBeDefined()
    const manager = await t.run({ owns: [Pod], reconcile })
    t.proxy.inject(
      { verb: 'create', resource: 'pods' },
      faults.after(() => manager.abort()),
    )
    await t.add()
    await manager.stopped
    await t.client.delete(Widget, 'a')
    t.skipRetryWaits()
    await t.run({ owns: [Pod], reconcile })
    await t.untilGone(Pod, 'job')
  })

  test('an owner with no status keeps the record in an annotation', async () => {
    const t = await widgetScene()
    const results: boolean[] = []
    await t.start(
      defineController(ConfigMap, {
        selector: 'mine',
        owns: [Secret],
        reconcile: async (_, ctx) =>
          void results.push(Boolean(await ctx.createOnce(Secret, { metadata: { name: 'once' } }))),
      }),
    )
    await t.client.create(ConfigMap, { metadata: { name: 'a', labels: { mine: '' } } })
    await expect.poll(() => results).toEqual([true])
    await t.client.delete(Secret, 'once')
    await expect.poll(() => results).toEqual([true, false])
  })
})

describe('patch, delete, status and events', () => {
  test('patch never creates or owns, and delete spares a newer object of the same name', async () => {
    const t = await widgetScene()
    const old = await t.client.create(ConfigMap, { metadata: { name: 'replaced' } })
    await t.client.delete(ConfigMap, old)
    await t.client.create(ConfigMap, { metadata: { name: 'replaced' } })
    await t.run({
      async reconcile(_, ctx) {
        await ctx.delete(ConfigMap, old)
        await ctx.delete(ConfigMap, 'missing')
        await ctx.patch(ConfigMap, 'missing', { data: { a: '1' } })
        await ctx.patch(ConfigMap, 'replaced', (map) => void (map.data = { a: '1' }))
      },
    })
    await t.add().then(() => t.is('Ready'))
    expect(t.writes()).toEqual(['patch configmaps replaced', 'apply widgets/status a'])
    const patched = await t.client.get(ConfigMap, 'replaced')
    expect([patched?.data, patched?.metadata.ownerReferences]).toEqual([{ a: '1' }, undefined])
  })

  test("status merges by field: omitted is kept, undefined is removed, and another writer's stays", async () => {
    const t = await widgetScene()
    const results = {
      first: { status: { id: '1', text: 'x' } },
      second: { status: { text: undefined, count: 2 } },
      third: undefined,
    }
    t.skipRetryWaits()
    await t.run({ reconcile: ({ spec }) => results[spec.text] })
    await t.add().then(() => t.is('Ready'))
    await t.client.patch(Widget, 'a', { status: { phase: 'theirs' } }, { subresource: 'status' })
    for (const text of ['second', 'third']) await t.edit(text).then(() => t.is('Ready'))
    const { id, text, count, phase } = (await t.get()).status!
    expect({ id, text, count, phase }).toEqual({ id: '1', text: undefined, count: 2, phase: 'theirs' })
  })

  test('a fact from saveStatus lands after an edit', async () => {
    const t = await widgetScene()
    let made = 0
    t.skipRetryWaits()
    await t.run({
      reconcile: ({ status }, ctx) => (status?.id ? undefined : ctx.saveStatus({ id: `id-${++made}` })),
    })
    t.proxy.inject(
      { subresource: 'status' },
      faults.before(() => t.edit('second')),
      { times: 1 },
    )
    await t.add()
    await t.is('Ready')
    expect((await t.get()).status).toMatchObject({ id: 'id-1', observedGeneration: 2 })
  })

  test('writes through ctx.client are skipped when they change nothing, and have no echo', async () => {
    const t = await widgetScene()
    await t.client.create(ConfigMap, { metadata: { name: 'shared' } })
    await t.run({
      resync: '1m',
      rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['update'] }],
      async reconcile(_, { client }) {
        await client.patch(ConfigMap, 'shared', { data: { patched: '1' } })
        const current = (await client.get(ConfigMap, 'shared'))!
        await client.update(ConfigMap, { ...current, data: { ...current.data, updated: '1' } })
        await client.apply(ConfigMap, { metadata: { name: 'shared' }, data: { applied: '1' } })
      },
    })
    await t.add().then(() => t.is('Ready'))
    await t.quiet()
    expect(t.seen).toHaveLength(1)
    await t.clock.advance('1m')
    await expect.poll(() => t.seen).toHaveLength(2)
    await t.quiet()
    expect(t.writes()).toEqual([
      'patch configmaps shared',
      'update configmaps shared',
      'apply configmaps shared',
      'apply widgets/status a',
    ])
  })

  test('repeats of an Event fold into one, and long text is cut to fit', async () => {
    const t = await widgetScene()
    await t.run({
      reconcile: (_, ctx) => range(50).forEach(() => ctx.event('no space left', 'é'.repeat(2000))),
    })
    await t.add()
    await expect
      .poll(() => t.client.list(Event, { namespace: t.namespace }))
      .toMatchObject([
        {
          type: 'Normal',
          reason: 'NoSpaceLeft',
          regarding: { kind: 'Widget', name: 'a' },
          series: { count: 2 },
        },
      ])
    expect(t.proxy.count({ resource: 'events' })).toBe(2)
  })
})

describe('which objects, and when', () => {
  test('a selector picks objects, and one that leaves it is warned about its finalizer', async () => {
    const t = await widgetScene()
    await t.run({ selector: { mine: 'yes' }, finalizer: emptyFinalizer })
    await t.add('theirs')
    await t.add('a', {}, { labels: { mine: 'yes' } }).then(() => t.is('Ready'))
    await t.label({ mine: null })
    await expect.poll(t.events).toEqual([expect.stringMatching(/^Warning LeftSelector/)])
    expect(t.seen.map(({ metadata }) => metadata.name)).toEqual(['a'])
  })

  test('`concurrency` bounds the reconciles at once, and a fresh change goes ahead of the start-up backlog', async () => {
    const t = await widgetScene()
    for (const name of range(8)) await t.add(name)
    const slow = gate()
    const manager = await t.run({ concurrency: 2, reconcile: () => slow.pass() })
    await t.add('fresh')
    await expect.poll(() => manager.activity()).toEqual({ running: 2, queued: 7, parked: 0 })
    slow.open()
    await t.is('Ready', 'fresh')
    expect(t.seen[2]?.metadata.name).toBe('fresh')
  })

  test('an endless `requeueAfter: 0` does not keep other work out', async () => {
    const t = await widgetScene()
    await t.run({
      reconcile: ({ spec }) =>
        spec.text === 'first' && t.seen.length < 100_000 ? { waiting: 'spinning', requeueAfter: 0 } : {},
    })
    await t.add().then(() => t.is('spinning'))
    await t.edit('second').then(() => t.is('Ready'))
    expect(t.seen.length).toBeLessThan(100_000)
  })

  test('`requeueAfter` runs it again then, and no sooner', async () => {
    const t = await widgetScene()
    await t.run({ reconcile: () => ({ requeueAfter: '90s' }) })
    await t.add().then(() => t.is('Ready'))
    await t.quiet()
    await t.clock.advance('89s')
    expect(t.seen).toHaveLength(1)
    await t.clock.advance('1s')
    expect(t.seen).toHaveLength(2)
  })
})
