// What a replica makes sure of before its first reconcile.
import { describe, expect, test } from 'vitest'
import { defineController } from 'evenkeel'
import { ConfigMap, Lease } from 'evenkeel/kinds'
import { startScene } from '../../support/scene.js'
import { Widget } from '../../support/widget.js'

const widgets = { resource: 'widgets' }

/** Makes a ConfigMap for each word of `uses`, which holds the owner's text. */
const controller = defineController(Widget, {
  owns: [{ kind: ConfigMap, prune: true }],
  async reconcile({ spec: { uses = '', text } }, ctx) {
    for (const name of uses.split(' ')) await ctx.apply(ConfigMap, { metadata: { name }, data: { text } })
  },
})

describe('a standby whose watch of the owners is behind', () => {
  test.each(['held', 'silent'])(
    'and %s neither prunes a child nor rolls one back when it takes over',
    async (harm) => {
      const t = await startScene()
      const { client, proxy, namespace } = t
      const election = (identity: string) => ({ name: 'shop', namespace, identity })
      await client.create(Widget, { metadata: { name: 'w' }, spec: { text: 'old', uses: 'first' } })
      // The leader goes around the proxy, so only the standby's watch is harmed.
      const leader = await t.start(controller, { leaderElection: election('a'), kubeconfig: t.kubeconfig })
      await t.until(Widget, 'w', 'Ready')
      await t.start(controller, { leaderElection: election('b') })

      const hold = harm === 'held' ? proxy.holdWatches(widgets) : void proxy.silenceWatches(widgets)
      await client.patch(Widget, 'w', { spec: { text: 'new', uses: 'first second' } })
      await expect.poll(async () => (await client.get(Widget, 'w'))?.status?.observedGeneration).toBe(2)
      const children = () => Promise.all(['first', 'second'].map((name) => client.get(ConfigMap, name)))
      const before = await children()
      expect(before.map((child) => child?.data?.text)).toEqual(['new', 'new'])

      proxy.clearRequests()
      await leader.stop()
      const childWrites = () => proxy.requests({ verb: 'write', resource: 'configmaps' })
      await expect
        .poll(() => [...proxy.requests({ ...widgets, verb: 'watch' }), ...childWrites()])
        .not.toEqual([])
      hold?.remove()
      await client.create(Widget, { metadata: { name: 'later' }, spec: { uses: 'third' } })
      await t.until(Widget, 'later', 'Ready')
      expect(childWrites().map(({ name }) => name)).toEqual(['third'])
      expect(await children()).toEqual(before)
    },
  )
})

test.each([
  ['makes the Lease lists once', false, 1],
  ['finds the Lease vacant lists again', true, 2],
])('a replica that %s', async (_, exists, lists) => {
  const t = await startScene()
  if (exists) await t.client.create(Lease, { metadata: { name: 'shop' }, spec: { holderIdentity: '' } })
  await t.client.create(Widget, { metadata: { name: 'w' }, spec: { uses: 'first' } })
  await t.start(controller, { leaderElection: { name: 'shop', namespace: t.namespace } })
  await t.until(Widget, 'w', 'Ready')
  expect(
    t.proxy.requests({ ...widgets, verb: 'watch' }).filter(({ query }) => query.sendInitialEvents),
  ).toHaveLength(lists)
})

describe('with the default name', () => {
  async function startBeside(leases: Record<string, object>, name?: string) {
    const t = await startScene()
    const held = {
      holderIdentity: 'old-pod',
      leaseDurationSeconds: 15,
      renewTime: new Date().toISOString().replace('Z', '000Z'),
    }
    for (const [name, spec] of Object.entries(leases))
      await t.client.create(Lease, { metadata: { name }, spec: { ...held, ...spec } })
    await t.start(controller, { leaderElection: { name, namespace: t.namespace } })
    await expect
      .poll(async () => (await t.client.get(Lease, 'evenkeel-widget'))?.spec?.holderIdentity)
      .toBeTruthy()
    return 'leads'
  }

  test.each([
    ['had a second controller', 'evenkeel-gadget-widget'],
    ['had a second controller that sorts last', 'evenkeel-widget-zone'],
    ['had no controller that counted', 'evenkeel-webhooks'],
  ])('a release is refused while one leads that %s', async (_, earlier) => {
    await expect(startBeside({ [earlier]: {} })).rejects.toThrow(`${earlier} is held by old-pod`)
  })

  test.each([
    ['an unrelated Lease', { 'evenkeel-widgets': {}, 'other-widget': {}, 'evenkeel-widget-shard-0': {} }],
    ['a released Lease', { 'evenkeel-gadget-widget': { holderIdentity: '' } }],
    [
      'a Lease that ran out long ago',
      { 'evenkeel-gadget-widget': { renewTime: '2001-01-01T00:00:00.000000Z' } },
    ],
    [
      'any Lease, if it has led before',
      { 'evenkeel-widget-zone': {}, 'evenkeel-widget': { holderIdentity: '' } },
    ],
    ['any Lease, if it is given that name', { 'evenkeel-widget-zone': {} }, 'evenkeel-widget'],
  ])('a release starts beside %s', async (_, leases, name = undefined) => {
    expect(await startBeside(leases, name)).toBe('leads')
  })
})
