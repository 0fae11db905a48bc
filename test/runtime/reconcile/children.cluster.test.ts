import { defineController, type Context } from 'evenkeel'
import { ConfigMap, ResourceQuota, Secret } from 'evenkeel/kinds'
import { describe, expect, test } from 'vitest'
import { range, Widget, widgetScene } from '../support.js'

describe('parallel calls', () => {
  test('that write the reconciled object, or one other object, do not conflict with each other', async () => {
    const t = await widgetScene()
    const names = range(5)
    await t.client.create(ConfigMap, { metadata: { name: 'other' } })
    await t.run({
      reconcile: async (_, ctx) =>
        void (await Promise.all(
          names.flatMap((name, count) => [
            ctx.createOnce(ConfigMap, { metadata: { name } }),
            ctx.saveStatus({ count }),
            ctx.get(Widget, 'a', { live: true }),
            ctx.patch(Widget, 'a', { metadata: { labels: { [name]: '' } } }),
            ctx.client.patch(Widget, 'a', { metadata: { annotations: { [name]: '' } } }),
            ctx.patch(ConfigMap, 'other', { data: { [name]: '' } }),
          ]),
        )),
    })
    await t.add().then(() => t.is('Ready'))
    const { metadata, status } = await t.get()
    const { data } = (await t.client.get(ConfigMap, 'other'))!
    for (const fields of [metadata.labels, metadata.annotations, data])
      expect(Object.keys(fields!)).toEqual(names)
    expect(status?.createdOnce?.toSorted()).toEqual(names.map((name) => `ConfigMap/${name}`))
    expect(status?.count).toBe(4)
    expect(t.proxy.count({ code: 409 })).toBe(0)
    expect(t.seen).toHaveLength(1)
  })

  test('of createOnce do not conflict where the record is an annotation', async () => {
    const t = await widgetScene()
    let made = 0
    await t.start(
      defineController(ConfigMap, {
        selector: 'mine',
        owns: [Secret],
        async reconcile(_, ctx) {
          made = (await Promise.all(range(5).map((name) => ctx.createOnce(Secret, { metadata: { name } }))))
            .length
        },
      }),
    )
    await t.client.create(ConfigMap, { metadata: { name: 'a', labels: { mine: '' } } })
    await expect.poll(() => made).toBe(5)
    expect(t.proxy.count({ code: 409 })).toBe(0)
  })
})

describe('a child with a value that the server normalises', () => {
  const quota = (pods: string) => ({ metadata: { name: 'a' }, spec: { hard: { cpu: '1000m', pods } } })

  test.each([
    ['evenkeel/widget', (ctx: Context<Widget>) => ctx.apply(ResourceQuota, quota('1'), { owner: false })],
    [
      'named-by-the-user',
      (ctx: Context<Widget>) =>
        ctx.client.apply(ResourceQuota, quota('1'), { fieldManager: 'named-by-the-user' }),
    ],
  ])('is repaired after a late write by %s, and costs a resync no write', async (fieldManager, apply) => {
    const t = await widgetScene()
    const hard = async () => (await t.client.get(ResourceQuota, 'a'))?.spec?.hard
    await t.run({ owns: [ResourceQuota], resync: '1m', reconcile: async (_, ctx) => void (await apply(ctx)) })
    await t.add().then(() => t.is('Ready'))
    const { annotations } = (await t.client.get(ResourceQuota, 'a'))!.metadata
    const late = { ...quota('2'), metadata: { name: 'a', annotations } }
    await t.client.apply(ResourceQuota, late, { fieldManager })
    await expect.poll(hard).toEqual({ cpu: '1', pods: '1' })

    await t.quiet()
    t.proxy.clearRequests()
    const before = t.seen.length
    await t.clock.advance('1m')
    await expect.poll(() => t.seen.length).toBeGreaterThan(before)
    await t.quiet()
    expect(t.writes()).toEqual([])
  })
})

describe('a target that two objects apply with no owner', () => {
  const reconcile = async ({ spec: { text } }: Widget, ctx: Context<Widget>) => {
    if (text !== 'nothing')
      await ctx.apply(ConfigMap, { metadata: { name: 'shared' }, data: { text } }, { owner: false })
  }

  test('stays with the first across a restart, and passes on when that stops applying it or goes', async () => {
    const t = await widgetScene()
    const text = async () => (await t.client.get(ConfigMap, 'shared'))?.data?.text
    const manager = await t.run({ reconcile })
    await t.add('a', { text: 'A' }).then(() => t.is('Ready'))
    await t.add('b', { text: 'B' })
    expect(await t.is('AppliedByAnother', 'b')).toMatchObject({
      state: 'Stalled',
      message: expect.stringContaining(`Widget ${t.namespace}/a has applied other content`),
    })
    expect(t.proxy.count({ verb: 'write', resource: 'configmaps' })).toBe(1)

    await manager.stop()
    t.proxy.clearRequests()
    await t.run({ reconcile, concurrency: 1 })
    await t.quiet()
    expect(t.writes()).toEqual([])

    await t.edit('nothing').then(() => t.is('Ready', 'b'))
    expect(await text()).toBe('B')
    await t.edit('A').then(() => t.is('AppliedByAnother'))
    await t.client.delete(Widget, 'b')
    await t.is('Ready')
    expect(await text()).toBe('A')
  })

  test('stalls neither while their content is the same, even if it changes and is normalised', async () => {
    const t = await widgetScene()
    let cpu = '1000m'
    await t.run({
      owns: [ResourceQuota],
      retry: { delays: [] },
      async reconcile(_, ctx) {
        await ctx.apply(
          ResourceQuota,
          { metadata: { name: 'shared' }, spec: { hard: { cpu } } },
          { owner: false },
        )
      },
    })
    for (const name of ['a', 'b']) await t.add(name).then(() => t.is('Ready', name))
    cpu = '2000m'
    await t.label({ changed: '' }, 'b')
    await expect
      .poll(async () => (await t.client.get(ResourceQuota, 'shared'))?.spec?.hard)
      .toEqual({ cpu: '2' })
    await t.quiet()
    expect(t.proxy.count({ verb: 'write', resource: 'widgets' })).toBe(2)
  })

  test.each([
    ['a child', true, 'belongs to Widget a'],
    ['a target with no owner', false, 'was written for Widget'],
  ])('%s is not turned into the opposite by another object', async (_, owner, message) => {
    const t = await widgetScene()
    await t.run({
      async reconcile({ metadata: { name } }, ctx) {
        const options = name === 'a' ? { owner } : { owner: !owner, adopt: owner }
        await ctx.apply(ConfigMap, { metadata: { name: 'shared' }, data: { name } }, options)
      },
    })
    await t.add().then(() => t.is('Ready'))
    await t.add('b')
    expect((await t.is('NotOwned', 'b')).message).toContain(message)
  })
})

test.each([
  ['a list', {}],
  ['a lookup in an index', { index: { name: 'uses', value: 'a' } }],
])('nothing is pruned while %s leaves an invalid object out', async (_, query) => {
  const t = await widgetScene()
  await t.add('listed', { uses: 'a' })
  await t.add('a', {}, { labels: { mine: '' } })
  await t.run({
    selector: 'mine',
    owns: [{ kind: ConfigMap, prune: true }],
    watches: [{ kind: Widget, selector: '!mine', indexes: { uses: ({ spec }) => spec.uses } }],
    async reconcile(_, ctx) {
      for (const { metadata } of await ctx.list(Widget, { selector: '!mine', ...query }))
        await ctx.apply(ConfigMap, { metadata: { name: metadata.name } })
    },
  })
  await t.is('Ready')
  await t.edit('unacceptable', 'listed')
  await expect.poll(t.events).toEqual([expect.stringMatching(/^Warning PruneSkipped: .*listed is not valid/)])
  expect(t.proxy.count({ verb: 'delete' })).toBe(0)
  await t.client.delete(Widget, 'listed')
  await t.untilGone(ConfigMap, 'listed')
})

test('a dry run is sent, and leaves no trace on the server or in later calls', async () => {
  const t = await widgetScene()
  const options = { dryRun: true }
  const results: unknown[] = []
  await t.run({
    owns: [{ kind: ConfigMap, prune: true }],
    async reconcile({ spec: { text } }, ctx) {
      const named = (name: string) => ({ metadata: { name }, data: { text } })
      if (text === 'first') return void (await ctx.apply(ConfigMap, named('child')))
      const responses = [
        await ctx.apply(ConfigMap, named('child'), options),
        await ctx.apply(ConfigMap, named('new'), options),
        await ctx.apply(ConfigMap, named('free'), { ...options, owner: false }),
        await ctx.createOnce(ConfigMap, named('once'), options),
        await ctx.patch(ConfigMap, 'child', { data: { text } }, options),
      ]
      await ctx.delete(ConfigMap, 'child', options)
      await ctx.client.delete(ConfigMap, 'child', options)
      await ctx.saveStatus({ id: 'dry' }, options)
      const cached = (await ctx.list(ConfigMap)).filter(({ data }) => data?.text)
      results.push(...[responses, cached].map((maps) => maps.map((map) => map?.data?.text)))
    },
  })
  await t.add().then(() => t.is('Ready'))
  t.proxy.clearRequests()
  await t.edit('dry').then(() => t.is('Ready'))
  expect(results).toEqual([Array(5).fill('dry'), ['first']])
  expect(t.writes()).toHaveLength(9)
  const stored = await t.client.list(ConfigMap, { namespace: t.namespace })
  expect(stored.flatMap(({ data }) => data?.text ?? [])).toEqual(['first'])
  const { id, createdOnce } = (await t.get()).status!
  expect([id, createdOnce]).toEqual([undefined, undefined])
})

test('an unknown option to any call is refused, even if the call would send nothing', async () => {
  const t = await widgetScene()
  const typo: object = { dryrun: true }
  const map = { metadata: { name: 'a' } }
  const refused: string[] = []
  await t.run({
    async reconcile(_, ctx) {
      const calls = [
        () => ctx.get(ConfigMap, 'a', typo),
        () => ctx.list(ConfigMap, typo),
        () => ctx.apply(ConfigMap, map, typo),
        () => ctx.createOnce(ConfigMap, map, typo),
        () => ctx.patch(ConfigMap, 'a', {}, typo),
        () => ctx.saveStatus({}, typo),
        async () => ctx.event('Seen', 'it', typo),
        () => ctx.client.patch(ConfigMap, 'a', {}, typo),
        () => ctx.delete(ConfigMap, 'absent', typo),
      ]
      for (const call of calls) await call().catch(({ message }) => refused.push(message.split(':')[0]))
    },
  })
  await t.add().then(() => t.is('Ready'))
  expect(refused).toEqual([
    ...['get', 'list', 'apply', 'createOnce', 'patch', 'saveStatus', 'event'].map((name) => `ctx.${name}`),
    'client.patch',
    'client.delete',
  ])
})
