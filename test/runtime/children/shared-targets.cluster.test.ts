import { TransientError } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { expect, test } from 'vitest'
import { shardOf } from '../../../src/runtime/leader/shard-names.js'
import { range, Widget, widgetScene } from '../support.js'

/** Each object copies `source` into `shared`, unless its text says that it is in trouble. */
async function copying(names: string[], more = {}, start = (t, options) => t.run(options)) {
  const t = await widgetScene()
  t.skipRetryWaits()
  await t.client.create(ConfigMap, { metadata: { name: 'source' }, data: { version: '1' } })
  await start(t, {
    paused: ({ spec }) => spec.text === 'paused',
    ...more,
    async reconcile({ spec: { text } }, ctx) {
      const { data } = await ctx.get(ConfigMap, 'source')
      if (text === 'throws') throw new Error('Broken')
      if (text === 'transient') throw new TransientError('Away', { retryAfter: '1h' })
      if (text === 'waits') return { waiting: 'for something else' }
      if (text === 'hangs') await new Promise(() => {})
      await ctx.apply(ConfigMap, { metadata: { name: 'shared' }, data }, { owner: false })
    },
  })
  for (const name of names) await t.add(name).then(() => t.is('Ready', name))
  return {
    ...t,
    change: () => t.client.patch(ConfigMap, 'source', { data: { version: '2' } }),
    version: async () => (await t.client.get(ConfigMap, 'shared')).data.version,
  }
}

test.each(['paused', 'unacceptable', 'throws', 'transient', 'waits'])(
  'a holder that is stuck (%s) lets the others update the target, and joins them later',
  async (trouble) => {
    const t = await copying(['holder', 'b', 'c'])
    await t.edit(trouble, 'holder')
    await t.change()
    await expect.poll(t.version).toBe('2')
    await t.edit('well', 'holder')
    for (const name of ['holder', 'b', 'c']) await t.is('Ready', name)
    expect(JSON.stringify(t.logs)).not.toContain('has applied other content')
  },
)

test('a holder that hangs lets go after the deadline of a reconcile', async () => {
  const t = await copying(['holder', 'b'], { timeout: '30s' })
  await t.edit('hangs', 'holder')
  await expect.poll(() => t.seen.at(-1).spec.text).toBe('hangs')
  await t.change()
  await expect.poll(() => JSON.stringify(t.logs)).toContain('Waiting for a reconcile of Widget')
  expect(await t.version()).toBe('1')
  await t.clock.advance('30s')
  await expect.poll(t.version).toBe('2')
})

test.each(['paused', 'unacceptable'])(
  'a holder on another replica that is stuck (%s) lets go too',
  async (trouble) => {
    let names: string[] = []
    const t = await copying([], {}, async (scene, options) => {
      const leaderElection = { namespace: scene.namespace, shards: 2, retryPeriod: '200ms' }
      for (let count = 0; count < 2; count++) await scene.run(options, { leaderElection })
      await expect.poll(() => scene.logs.filter(({ msg }) => msg === 'Started')).toHaveLength(2)
      names = [0, 1].map((shard) =>
        range(20).find((name) => shardOf(`${scene.namespace}/${name}`, 2) === shard),
      )
    })
    for (const name of names) await t.add(name).then(() => t.is('Ready', name))
    await t.edit(trouble, names[0])
    await t.change()
    await expect.poll(async () => (await t.clock.advance('10s'), t.version())).toBe('2')
    await t.until(Widget, names[1], 'Ready')
  },
)

test('objects that disagree come to rest, each after a few reconciles', async () => {
  const t = await widgetScene()
  await t.run({
    reconcile: async ({ metadata: { name } }, ctx) =>
      void (await ctx.apply(ConfigMap, { metadata: { name: 'shared' }, data: { name } }, { owner: false })),
  })
  await t.add('holder').then(() => t.is('Ready', 'holder'))
  await Promise.all(range(10).map((name) => t.add(name)))
  for (const name of range(10)) await t.is('AppliedByAnother', name)
  await t.quiet()
  expect(t.seen.length).toBeLessThan(45)
  expect(t.proxy.count({ verb: 'write', resource: 'configmaps' })).toBe(1)
})
