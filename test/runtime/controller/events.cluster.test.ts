import { readFileSync } from 'node:fs'
import { createClient } from 'evenkeel'
import { ConfigMap, Secret } from 'evenkeel/kinds'
import { describe, expect, test } from 'vitest'
import { emptyFinalizer, publish, Widget, widgetScene } from '../support.js'

describe('a pause', () => {
  const conditions = async (t) =>
    Object.fromEntries((await t.get()).status.conditions?.map(({ type, reason }) => [type, reason]) ?? [])
  const annotate = (t, value) =>
    t.client.patch(Widget, 'a', { metadata: { annotations: { 'evenkeel.dev/paused': value } } })

  test('stops all work, shows itself alone, and ends when the annotation goes', async () => {
    const t = await widgetScene()
    await t.run()
    await t.add().then(() => t.is('Ready'))
    await annotate(t, 'true')
    await t.edit('second')
    await t.client.delete(ConfigMap, 'a')
    await expect.poll(() => conditions(t)).toEqual({ Ready: 'Reconciled', Paused: 'PausedByAnnotation' })
    await t.quiet()
    expect((await t.get()).status).toMatchObject({ observedGeneration: 1, text: 'first' })
    expect(t.seen).toHaveLength(1)

    await annotate(t, null).then(() => t.is('Ready'))
    expect(await conditions(t)).toEqual({ Ready: 'Reconciled' })
  })

  test('by the option holds a new object, and deletion still cleans up', async () => {
    const t = await widgetScene()
    let cleaned = false
    await t.run({
      paused: ({ spec }) => spec.text === 'hold',
      finalizer: { ...emptyFinalizer, cleanup: () => void (cleaned = true) },
    })
    await t.add('a', { text: 'hold' })
    await expect.poll(() => conditions(t)).toEqual({ Paused: 'PausedByController' })
    expect((await t.get()).status.observedGeneration).toBe(-1)
    await t.edit('go').then(() => t.is('Ready'))
    await t.edit('hold')
    await t.client.delete(Widget, 'a').then(() => t.untilGone(Widget, 'a'))
    expect(cleaned).toBe(true)
  })

  test("leaves a controller's own Paused condition alone", async () => {
    const t = await widgetScene()
    const own = { conditions: [{ type: 'Paused', status: 'True', reason: 'Mine' }] }
    await t.run({ reconcile: ({ spec }) => ({ status: spec.text === 'first' ? own : {} }) })
    await t.add().then(() => t.is('Ready'))
    await t.edit('second').then(() => t.is('Ready'))
    expect(await conditions(t)).toEqual({ Ready: 'Reconciled', Paused: 'Mine' })
  })
})

test('a source reconciles one object or all, starts again after it throws, and ends with the manager', async () => {
  const t = await widgetScene()
  const runs = []
  const source = (context) => new Promise((_, fail) => runs.push({ ...context, fail }))
  const manager = await t.run({ sources: [source] })
  for (const name of ['a', 'b']) await t.add(name).then(() => t.is('Ready', name))
  const reconciledBy = async (act) => {
    await t.quiet()
    t.seen.length = 0
    await act()
    await t.quiet()
    return t.seen.map(({ metadata }) => metadata.name).sort()
  }
  expect(await reconciledBy(() => runs[0].enqueue('a'))).toEqual(['a'])
  expect(await reconciledBy(() => runs[0].enqueue({ namespace: t.namespace, name: 'b' }))).toEqual(['b'])
  expect(await reconciledBy(() => runs[0].enqueue('unknown'))).toEqual([])
  expect(await reconciledBy(() => runs[0].enqueue())).toEqual(['a', 'b'])

  expect(await reconciledBy(() => runs[0].fail(new Error('lost')))).toEqual([])
  expect(runs.map(({ signal }) => signal.aborted)).toEqual([true])
  expect(await reconciledBy(() => t.clock.advance('1s'))).toEqual(['a', 'b'])
  await manager.stop()
  expect(runs.map(({ signal }) => signal.aborted)).toEqual([true, true])
})

test('`when` filters changes, and never a creation or a deletion', async () => {
  const t = await widgetScene()
  await t.run({
    watches: [{ kind: Secret, when: (old, next) => old.data?.key !== next.data?.key }],
    reconcile: async (_, ctx) => void (await ctx.get(Secret, 's')),
  })
  await t.add().then(() => t.is('Ready'))
  await t.client.create(Secret, { metadata: { name: 's' } })
  await expect.poll(() => t.seen.length).toBe(2)
  await t.client.patch(Secret, 's', { stringData: { other: 'x' } }).then(t.quiet)
  expect(t.seen).toHaveLength(2)
  await t.client.patch(Secret, 's', { stringData: { key: 'x' } })
  await expect.poll(() => t.seen.length).toBe(3)
  await t.client.delete(Secret, 's')
  await expect.poll(() => t.seen.length).toBe(4)
})

test('changeTimeField moves with the status, and only with it', async () => {
  const t = await widgetScene()
  const changedAt = async () => Date.parse((await t.get()).status.id)
  await t.run({ changeTimeField: 'id' })
  await t.add().then(() => t.is('Ready'))
  const first = await changedAt()
  await t.clock.advance('1m')
  await t.label({ again: '' })
  await expect.poll(() => t.seen.length).toBe(2)
  await t.quiet()
  expect(await changedAt()).toBe(first)
  await t.edit('second').then(() => t.is('Ready'))
  expect(await changedAt()).toBe(first + 60_000)
})

test('a misspelt option of createClient does not lead to the default cluster', () => {
  expect(() => createClient({ kubeconfigFile: 'staging.yaml' })).toThrow(
    'there is no option "kubeconfigFile"',
  )
})

describe('kubeconfigText', () => {
  test('reaches another cluster, whose outage is a Retriable failure of one object', async () => {
    const [t, other] = [await widgetScene(), await widgetScene()]
    const remote = createClient({ kubeconfigText: readFileSync(other.proxy.kubeconfig, 'utf8') })
    await t.run({
      async reconcile(widget, ctx) {
        if (widget.spec.uses) await remote.get(ConfigMap, 'x')
        return publish(widget, ctx)
      },
    })
    await t.add('a', { uses: 'remote' }).then(() => t.is('Ready'))
    await other.proxy.goOffline()
    await t.edit('second').then(() => t.is('Retriable'))
    expect(await t.add('b').then(() => t.is('Ready', 'b'))).toBeDefined()
  })

  const withUser = (user: object) =>
    JSON.stringify({
      'current-context': 'c',
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
      clusters: [{ name: 'c', cluster: { server: 'https://127.0.0.1:1' } }],
      users: [{ name: 'u', user }],
    })

  test.each([
    [withUser({ tokenFile: 'token' }), 'uses tokenFile'],
    [withUser({ exec: { apiVersion: 'v1', command: 'true' } }), 'uses exec'],
    [withUser({ 'auth-provider': { name: 'gcp', config: { 'cmd-path': 'true' } } }), 'uses auth-provider'],
    [btoa(withUser({ token: 'hush' })), 'decoded from base64'],
    ['users: [{ token: hush', 'Cannot read kubeconfigText'],
    [undefined, 'is empty'],
  ])('refuses text that is not a kubeconfig by itself: %#', (kubeconfigText, message) => {
    expect(() => createClient({ kubeconfigText })).toThrow(message)
    expect(() => createClient({ kubeconfigText })).not.toThrow('hush')
  })
})
