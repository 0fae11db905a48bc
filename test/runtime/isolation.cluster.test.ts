import { defineResource, freeForm } from 'evenkeel'
import { ConfigMap, Namespace } from 'evenkeel/kinds'
import { installCrds } from 'evenkeel/testing'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { gate, publish, range, Widget, widgetScene } from './support.js'

describe('of an owned kind', () => {
  const reads = (t) => t.proxy.count({ verb: 'get', resource: 'configmaps' })

  test("a stranger's content is not cached until it is read, and then it is followed", async () => {
    const t = await widgetScene()
    await t.client.create(ConfigMap, { metadata: { name: 'settings' }, data: { text: 'one' } })
    await t.run({
      async reconcile(widget, ctx) {
        await publish(widget, ctx)
        return { status: { text: (await ctx.get(ConfigMap, 'settings')).data.text } }
      },
    })
    await t.add()
    await t.is('Ready')
    expect([(await t.get()).status.text, reads(t)]).toEqual(['one', 1])
    await t.client.patch(ConfigMap, 'settings', { data: { text: 'two' } })
    await expect.poll(async () => (await t.get()).status.text).toBe('two')
    expect(reads(t)).toBe(1)
  })

  test('a list has whole objects, and asks the server only while a match is not cached whole', async () => {
    const t = await widgetScene()
    const part = (name: string, labels = { part: 'yes' }) =>
      t.client.create(ConfigMap, { metadata: { name, labels }, data: { name } })
    await Promise.all([part('x'), part('other', {})])
    await t.run({
      async reconcile(_, ctx) {
        const parts = await ctx.list(ConfigMap, { selector: 'part' })
        return { status: { text: parts.map(({ data }) => data.name).join() } }
      },
    })
    // A server with no streaming lists has been asked for one already.
    const lists = () => t.proxy.count({ verb: 'list', resource: 'configmaps' })
    const atStart = lists()
    await t.add()
    await t.is('Ready')
    await part('y')
    await expect.poll(async () => (await t.get()).status.text).toBe('x,y')
    await t.edit('again')
    await t.is('Ready')
    expect(lists() - atStart).toBe(2)
  })

  test('children are cached whole after a restart, however they were made', async () => {
    const t = await widgetScene()
    const options = {
      async reconcile(widget, ctx) {
        await publish(widget, ctx)
        await ctx.createOnce(ConfigMap, { metadata: { name: 'once' } })
        await ctx.apply(ConfigMap, { metadata: { name: 'shared' }, data: { a: '1' } }, { owner: false })
      },
    }
    const first = await t.run(options)
    await t.add()
    await t.is('Ready')
    await first.stop()
    const before = [reads(t), t.writes().length]
    await t.run(options)
    await t.quiet()
    expect([t.seen.length > 1, reads(t), t.writes().length]).toEqual([true, ...before])
  })

  test.each([
    ['watches', { watches: [ConfigMap] }],
    ['indexes', { owns: [{ kind: ConfigMap, indexes: { text: ({ data }) => data?.text } }] }],
    ['when', { owns: [{ kind: ConfigMap, when: () => true }] }],
    [
      'a limit that reads',
      {
        limits: [
          { pool: 'p', holds: () => false, max: (_, cached) => Number(cached(ConfigMap, 'max').data.text) },
        ],
      },
    ],
  ])('every object is cached whole with %s', async (_, options) => {
    const t = await widgetScene()
    await t.client.create(ConfigMap, { metadata: { name: 'max' }, data: { text: '3' } })
    await t.run({
      ...options,
      reconcile: async (_, ctx) => ({ status: { text: (await ctx.get(ConfigMap, 'max')).data.text } }),
    })
    await t.add()
    await t.is('Ready')
    expect([(await t.get()).status.text, reads(t)]).toEqual(['3', 0])
  })
})

describe('an object that is nested too deeply', () => {
  const Tree = defineResource({
    group: 'test.evenkeel.dev',
    version: 'v1',
    kind: 'Tree',
    spec: z.object({ branches: freeForm() }),
  })
  const branches = { list: [range(250).reduce((inner) => ({ inner }), {})] }
  const metadata = { name: 'tall' }

  test.each([
    ['ctx.get', (ctx) => ctx.get(Tree, 'tall')],
    ['ctx.client.get', (ctx) => ctx.client.get(Tree, 'tall')],
    ['ctx.patch', (ctx) => ctx.patch(Tree, 'tall', ({ spec }) => void spec.branches.list.push(1))],
    ['ctx.client.update', (ctx) => ctx.client.update(Tree, { metadata, spec: { branches: {} } })],
    [
      'ctx.apply',
      (ctx) =>
        ctx.apply(
          Tree,
          { metadata, spec: { branches: { list: [] } } },
          { adopt: true, initial: ['spec.branches.list'] },
        ),
    ],
  ])('is named by %s, and loses nothing', async (_, use) => {
    const t = await widgetScene()
    await installCrds(t, [Tree])
    await t.client.apply(Tree, { metadata, spec: { branches } }, { fieldManager: 'evenkeel/widget' })
    await t.run({
      owns: [{ kind: Tree, verbs: ['update'] }],
      reconcile: async (_, ctx) => void (await use(ctx)),
    })
    await t.add()
    expect((await t.is('TooDeep')).message).toContain(`Tree ${t.namespace}/tall is nested more than 200`)
    expect((await t.client.get(Tree, 'tall')).spec.branches).toEqual(branches)
  })
})

test('namespaces whose reconciles hang leave a worker for another', async () => {
  const t = await widgetScene()
  const tenants = ['one', 'two'].map((name) => `${t.namespace}-${name}`)
  const hang = gate()
  for (const name of tenants) await t.client.create(Namespace, { metadata: { name } })
  const manager = await t.run(
    { reconcile: ({ metadata }) => (metadata.namespace === t.namespace ? undefined : hang.pass()) },
    { namespaces: [t.namespace, ...tenants] },
  )
  for (const namespace of tenants) for (const name of range(20)) await t.add(name, {}, { namespace })
  await expect.poll(() => manager.activity()).toEqual({ running: 15, queued: 25, parked: 0 })
  await t.add()
  await t.is('Ready')

  hang.open()
  for (const namespace of tenants) await t.until(Widget, { namespace, name: 'w019' }, 'Ready')
})

test.each([0, -1, '1ms'])(
  'a requeueAfter of %s has a budget, which a change does not wait for',
  async (wait) => {
    const t = await widgetScene()
    // A negative wait backs off by itself unless another comes between.
    await t.run({ reconcile: () => ({ requeueAfter: wait === -1 && t.seen.length % 2 ? 0 : wait }) })
    await t.add()
    const nextWait = async () => {
      while (t.clock.pending('requeue')[0] <= 1) await t.clock.advance(1)
      return t.clock.pending('requeue')[0]
    }
    await expect.poll(nextWait, { interval: 1 }).toBeGreaterThan(1)
    expect(t.seen.length).toBeGreaterThan(500)
    await expect.poll(t.events).toEqual([expect.stringMatching(/^Warning HotLoop: .*requeueAfter/)])
    await t.quiet()
    const before = t.seen.length
    for (let step = 0; step < 20; step++) await t.clock.advance(100)
    await t.quiet()
    expect(t.seen.length - before).toBeGreaterThan(0)
    expect(t.seen.length - before).toBeLessThanOrEqual(15)

    await t.edit('edited')
    await expect.poll(() => t.seen.at(-1).spec.text).toBe('edited')
  },
)
