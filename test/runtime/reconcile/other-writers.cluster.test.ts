// What another writer of the reconciled object costs, in requests.
import { expect, test } from 'vitest'
import { faults } from 'evenkeel/testing'
import { emptyFinalizer, finalizerName, gate, metric, Widget, widgetScene } from '../support.js'

const statusWrite = { resource: 'widgets', subresource: 'status' }
const widgetPatch = { verb: 'patch', resource: 'widgets', subresource: '' }
const once = { times: 1 }

async function scene() {
  const t = await widgetScene()
  t.skipRetryWaits()
  const cached = new Map()
  return {
    ...t,
    /** An index is told of each version that the cache has. */
    indexes: { seen: ({ metadata }) => void cached.set(metadata.name, metadata.resourceVersion) },
    untilCached: async (write) => {
      const { resourceVersion } = (await write).metadata
      await expect.poll(() => cached.get('a')).toBe(resourceVersion)
    },
    sent: () =>
      t.proxy
        .requests({ verb: ['get', 'write'], resource: 'widgets' })
        .map(({ verb, code }) => `${verb} ${code}`),
  }
}

test.each([
  ['the status', () => ({ status: { text: 'done' } }), ['apply 200']],
  ['saveStatus', (_, ctx) => ctx.saveStatus({ text: 'done' }), ['apply 200', 'apply 200']],
  [
    'a patch',
    async (widget, ctx) => void (await ctx.patch(Widget, widget, { metadata: { labels: { ours: 'yes' } } })),
    ['patch 200', 'apply 200'],
  ],
])('a label that comes during a reconcile costs %s nothing', async (_, finish, sent) => {
  const t = await scene()
  const slow = gate()
  const reconcile = async (widget, ctx) => (await slow.pass(), finish(widget, ctx))
  const manager = await t.run({ reconcile, indexes: t.indexes })
  await t.add()
  await slow.reached
  await t.untilCached(t.label({ rival: 'yes' }))
  slow.open()
  await t.is('Ready')
  await t.quiet()
  expect(t.sent()).toEqual(sent)
  expect(await metric(manager, 'evenkeel_conflicts_total')).toBe(0)
  // The label may matter to the controller, so it still gets a reconcile.
  expect(t.seen.map(({ metadata }) => metadata.labels?.rival)).toEqual([undefined, 'yes'])
})

test.each([
  ['an edit', (t) => t.edit('newer'), 'newer'],
  [
    'a status field that the result sets',
    (t) => t.client.patch(Widget, 'a', { status: { text: 'theirs' } }, { subresource: 'status' }),
    'theirs',
  ],
])('%s that the cache has seen still keeps the old result out', async (_, change, text) => {
  const t = await scene()
  const slow = gate()
  const reconcile = async ({ spec, status }) => (
    await slow.pass(),
    { status: { text: status?.text ?? spec.text } }
  )
  await t.run({ reconcile, indexes: t.indexes })
  await t.add('a', { text: 'old' })
  await slow.reached
  await t.untilCached(change(t))
  slow.open()
  await t.is('Ready')
  await t.quiet()
  expect(t.proxy.requests({ ...statusWrite, code: 200 }).map(({ body }) => body.status.text)).toEqual([text])
})

test('after a conflict the newer version comes from the watch', async () => {
  const t = await scene()
  await t.run({ indexes: t.indexes })
  t.proxy.inject(
    statusWrite,
    faults.before(() => t.untilCached(t.label({ rival: 'yes' }))),
    once,
  )
  await t.add()
  await t.is('Ready')
  await t.quiet()
  expect(t.sent()).toEqual(['apply 409', 'apply 200'])
})

test('after a conflict it comes from the server if the watch is behind', async () => {
  const t = await scene()
  await t.run()
  const label = () => (t.proxy.holdWatches(), t.label({ rival: 'yes' }))
  t.proxy.inject(statusWrite, faults.before(label), once)
  await t.add()
  await t.is('Ready')
  await t.quiet()
  expect(t.sent()).toEqual(['apply 409', 'get 200', 'apply 200'])
})

test('a label that comes just before a finalizer is added or removed costs nothing', async () => {
  const t = await scene()
  await t.run({ finalizer: emptyFinalizer })
  let labels = 0
  t.proxy.inject(
    widgetPatch,
    faults.before(() => t.label({ rival: String(++labels) })),
  )
  await t.add()
  await t.is('Ready')
  expect((await t.get()).metadata).toMatchObject({ finalizers: [finalizerName], labels: { rival: '1' } })
  await t.client.delete(Widget, 'a')
  await t.untilGone(Widget, 'a')
  await expect.poll(() => t.proxy.requests(widgetPatch).map(({ code }) => code)).toEqual([200, 200])
})

test('a deletion that begins just before the finalizer is added is no failure', async () => {
  const t = await scene()
  await t.run({ finalizer: emptyFinalizer })
  const raced = t.proxy.inject(
    widgetPatch,
    faults.before(() => t.client.delete(Widget, 'a')),
    once,
  )
  await t.add('a', {}, { finalizers: ['other.io/theirs'] })
  await raced.reached
  await t.quiet()
  expect((await t.get()).metadata.finalizers).toEqual(['other.io/theirs'])
  expect([t.seen, t.proxy.count(statusWrite), await t.events()]).toEqual([[], 0, []])
})

test('an edit that comes just before the finalizer is reconciled in place of the old spec', async () => {
  const t = await scene()
  await t.run({ finalizer: emptyFinalizer })
  t.proxy.inject(
    widgetPatch,
    faults.before(() => t.edit('newer')),
    once,
  )
  await t.add('a', { text: 'old' })
  await t.is('Ready')
  expect(new Set(t.seen.map(({ spec }) => spec.text))).toEqual(new Set(['newer']))
})
