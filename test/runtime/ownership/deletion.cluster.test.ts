import { ConfigMap, Job, Secret } from 'evenkeel/kinds'
import { faults } from 'evenkeel/testing'
import { describe, expect, test } from 'vitest'
import { job, sceneWithPods } from '../children/support.js'
import { crashAfterEachWrite, finalizerName, fromBackup, Widget, widgetScene } from '../support.js'

describe('what a cleanup makes', () => {
  test('outlives the garbage collector in a foreground deletion, and goes after its owner', async () => {
    const t = await sceneWithPods()
    await t.run({
      owns: [ConfigMap, Secret, { kind: Job, ready: true }],
      finalizer: {
        name: finalizerName,
        async cleanup(_, ctx) {
          await ctx.apply(Secret, { metadata: { name: 'script' } })
          await ctx.ready(await ctx.runJob(job('slow')))
        },
      },
    })
    await t.add().then(() => t.is('Ready'))
    await t.client.patch(ConfigMap, 'a', { metadata: { finalizers: ['example.com/slow'] } })
    await t.client.delete(Widget, 'a', { propagation: 'Foreground' })
    await expect.poll(t.images).toEqual(['slow'])
    await t.client.patch(ConfigMap, 'a', { metadata: { finalizers: null } })
    await expect.poll(async () => (await t.get()).metadata.finalizers).toEqual([finalizerName])
    expect(t.proxy.count({ verb: 'apply', resource: 'secrets', code: 201 })).toBe(1)

    await t.pods.end(t.pods.started[0], {})
    await t.untilGone(Widget, 'a')
    for (const kind of [Job, Secret])
      await expect.poll(() => t.client.list(kind, { namespace: t.namespace })).toEqual([])
    expect(t.images()).toEqual(['slow'])
  })

  test.each(['apply', 'createOnce'])(
    'by %s can be selected, and a restored copy is taken back',
    async (call) => {
      const t = await widgetScene()
      t.skipRetryWaits()
      async function cleanup({ metadata }, ctx) {
        await ctx[call](Secret, { metadata: { name: 'script' } })
        return metadata.labels?.done ? undefined : { waiting: 'The script' }
      }
      await t.run({ owns: [ConfigMap, Secret], finalizer: { name: finalizerName, cleanup } })
      const finish = () => t.label({ done: 'yes' }).then(() => t.untilGone(Secret, 'script'))
      const begin = async () => {
        await t.add().then(() => t.is('Ready'))
        await t.client.delete(Widget, 'a').then(() => t.is('Waiting'))
      }
      await begin()
      const [backup] = await t.client.list(Secret, {
        namespace: t.namespace,
        selector: { 'evenkeel.dev/owner-name': 'a' },
      })
      await finish()
      await t.client.create(Secret, fromBackup(backup))
      await begin()
      await finish()
    },
  )

  test('is made once and does not leak, whichever write a crash follows', async () => {
    const crashes = await crashAfterEachWrite({
      options: () => ({
        owns: [ConfigMap, Secret],
        finalizer: {
          name: finalizerName,
          cleanup: async (_, ctx) => void (await ctx.createOnce(Secret, { metadata: { name: 'last' } })),
        },
      }),
      prepare: (t) => t.add().then(() => t.is('Ready')),
      disturb: (t) => t.client.delete(Widget, 'a'),
      async verify(t) {
        await t.untilGone(Widget, 'a')
        await t.untilGone(Secret, 'last')
        expect(t.proxy.count({ verb: 'create', resource: 'secrets' })).toBe(1)
      },
    })
    expect(crashes).toBeGreaterThanOrEqual(6)
  })
})

describe('finalizer.when', () => {
  async function start(more = {}) {
    const t = await widgetScene()
    t.skipRetryWaits()
    const cleaned: string[] = []
    const when = ({ spec, metadata }) => {
      if (spec.text === 'throws') throw new Error('No answer')
      return spec.text !== 'keep' && !metadata.labels?.keep
    }
    const options = {
      ...more,
      finalizer: { name: finalizerName, when, cleanup: ({ metadata }) => void cleaned.push(metadata.name) },
    }
    const remove = (name: string) => t.client.delete(Widget, name).then(() => t.untilGone(Widget, name))
    return { ...t, cleaned, options, remove, manager: await t.run(options) }
  }

  test('takes the finalizer off and puts it back as it changes', async () => {
    const t = await start()
    const finalizers = async () => (await t.get()).metadata.finalizers
    await t.add('a', {}, { finalizers: ['example.com/other'] }).then(() => t.is('Ready'))
    await t.label({ keep: 'yes' })
    await expect.poll(finalizers).toEqual(['example.com/other'])
    await t.label({ keep: null })
    await expect.poll(finalizers).toEqual(['example.com/other', finalizerName])
    expect(t.cleaned).toEqual([])
  })

  test.each([{}, { annotations: { team: 'x' } }])(
    'still excuses the cleanup after a restore of %j',
    async (metadata) => {
      const t = await start()
      await t.add('a', {}, metadata).then(() => t.is('Ready'))
      await t.client.create(Widget, fromBackup(await t.get(), { name: 'b', finalizers: [finalizerName] }))
      await t.edit('keep', 'b').then(() => t.remove('b'))
      expect(t.cleaned).toEqual([])
    },
  )

  test('is asked at a deletion that follows an edit at once, and one that throws excuses nothing', async () => {
    const t = await start()
    const names = ['first', 'keep', 'throws']
    for (const name of names) await t.add(name).then(() => t.is('Ready', name))
    await t.manager.stop()
    for (const name of names) await t.edit(name, name).then(() => t.client.delete(Widget, name))
    await t.run(t.options)
    for (const name of names) await t.untilGone(Widget, name)
    expect(t.cleaned.sort()).toEqual(['first', 'throws'])
  })

  test('does not excuse a finalizer that others added, or an inherited one', async () => {
    const t = await start({ takeOver: { finalizers: ['old.example.com/cleanup'] } })
    await t.add('others', { text: 'keep' }, { finalizers: [finalizerName] })
    await t.add('inherited', { text: 'keep' }, { finalizers: ['old.example.com/cleanup'] })
    for (const name of ['inherited', 'others']) await t.is('Ready', name).then(() => t.remove(name))
    expect(t.cleaned).toEqual(['inherited', 'others'])
  })

  test('keeps the finalizer if it turns true again just before the removal', async () => {
    const t = await start()
    await t.add().then(() => t.is('Ready'))
    const undo = () => t.label({ keep: null }).then(() => t.client.delete(Widget, 'a'))
    t.proxy.inject({ verb: 'patch', resource: 'widgets' }, faults.before(undo), { times: 1 })
    await t.label({ keep: 'yes' })
    await t.untilGone(Widget, 'a')
    expect(t.cleaned).toEqual(['a'])
  })
})

describe('pruning after a result', () => {
  async function after(result: object) {
    const t = await widgetScene()
    await t.run({
      owns: [{ kind: Secret, prune: true }],
      reconcile: async ({ spec }, ctx) =>
        spec.text === 'first' ? void (await ctx.apply(Secret, { metadata: { name: 'old' } })) : result,
    })
    await t.add().then(() => t.is('Ready'))
    await t.edit('second')
    await expect.poll(() => t.standing(Widget, 'a')).toBeDefined()
    return t
  }

  test.each([
    [{ requeueAfter: '1m', prune: true }, false],
    [{ requeueAfter: '1m', status: {} }, false],
    [{ waiting: 'for more', prune: true }, false],
    [{ requeueAfter: 60_000, progressed: true }, true],
    [{ prune: false }, true],
    [{ prune: 'no' }, true],
  ])('%j keeps the child: %s', async (result, isKept) => {
    const t = await after(result)
    expect(Boolean(await t.client.get(Secret, 'old'))).toBe(isKept)
  })

  test('with nothing but requeueAfter is skipped, with one Event however often it comes', async () => {
    const t = await after({ requeueAfter: '2m' })
    for (let count = t.seen.length; count < 5; count++) {
      await expect.poll(() => t.clock.pending('requeue')).toHaveLength(1)
      await t.clock.advance('2m')
    }
    await t.quiet()
    expect(await t.events()).toEqual([
      expect.stringMatching(/^Warning PruneSkipped: .*Secret .*\/old.*prune: true/),
    ])
    expect([t.proxy.count({ verb: 'write', resource: 'events' }), t.proxy.count({ verb: 'delete' })]).toEqual(
      [1, 0],
    )
  })
})
