import { classifyError, createClient, TransientError } from 'evenkeel'
import { ConfigMap, Pod, ValidatingWebhookConfiguration } from 'evenkeel/kinds'
import { faults, startFaultProxy } from 'evenkeel/testing'
import { describe, expect, onTestFinished, test } from 'vitest'
import { explanationOf } from '../../../src/cli/why/explain.js'
import { emptyFinalizer, gate, metric, publish, Widget, widgetScene } from '../support.js'

const childWrite = { verb: 'apply', resource: 'configmaps' } as const
const oneTry = { retry: { delays: [] } }
const why = (object: Widget) =>
  explanationOf({ shards: [], object, descendants: [], events: [], unreadable: [] }, Date.now())

describe('a Transient error that keeps coming', () => {
  test('a webhook that is down spends no attempt, shows as Reconciling, and the object recovers with it', async () => {
    const t = await widgetScene()
    await t.run(oneTry)
    await t.add()
    await t.is('Ready')
    await t.client.create(ValidatingWebhookConfiguration, {
      metadata: { name: t.namespace },
      webhooks: [
        {
          name: 'down.example.com',
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          clientConfig: { url: 'https://127.0.0.1:1/' },
          namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': t.namespace } },
          rules: [
            { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] },
          ],
        },
      ],
    })
    const tryCreate = () => t.client.create(ConfigMap, { metadata: { name: 'b' } }, { dryRun: true })
    await expect.poll(() => tryCreate().catch(String)).toContain('failed calling webhook')
    await t.client.delete(ConfigMap, 'a')
    await t.nextRetry()
    await t.is('Ready')

    t.skipRetryWaits()
    expect(await t.is('Transient')).toMatchObject({ state: 'Reconciling', message: /down.example.com/ })
    expect((await t.get()).status?.retryCount).toBe(0)
    expect(why(await t.get())).toMatch(/spends no attempt.*down\.example\.com/s)
    await expect.poll(t.events).toEqual([expect.stringMatching(/^Warning Transient: .*down.example.com/)])
    await t.client.delete(ValidatingWebhookConfiguration, t.namespace)
    await t.is('Ready')
  })

  test('conflicts never show', async () => {
    const t = await widgetScene()
    await t.run({ conflictRetry: { retries: 0 } })
    t.proxy.inject(childWrite, faults.conflict(), { times: 10 })
    await t.add()
    for (let round = 0; round < 10; round++) await t.clock.advance(await t.nextRetry())
    await t.is('Ready')
    expect(t.proxy.count({ subresource: 'status' })).toBe(1)
  })

  test('in a cleanup it shows at once', async () => {
    const t = await widgetScene()
    const cleanup = () => Promise.reject(new TransientError('the bucket is busy'))
    await t.run({ finalizer: { ...emptyFinalizer, cleanup } })
    await t.add()
    await t.is('Ready')
    await t.client.delete(Widget, 'a')
    expect((await t.is('Transient')).message).toBe('Cleanup failed: the bucket is busy')
  })
})

test('if the server refuses every status, an Event says so', async () => {
  const t = await widgetScene()
  await t.run()
  t.proxy.inject({ subresource: 'status' }, faults.forbidden())
  await t.add()
  await expect.poll(t.events).toEqual([expect.stringMatching(/^Warning StatusNotWritten: .*forbidden/)])
})

describe('a 500 from a server that is ready', () => {
  test.each([
    ['on a child', childWrite, { code: 500, reason: 'InternalError', message: 'a panic in the handler' }],
    ['from its storage', childWrite, { code: 500, reason: 'StorageReadError', message: 'cannot decode' }],
    ['with a rarer code', childWrite, { code: 507, message: 'no space' }],
  ])('%s spends no attempt, and shows once it keeps coming', async (_, match, status) => {
    const t = await widgetScene()
    await t.run(oneTry)
    const broken = t.proxy.inject(match, faults.status(status))
    t.skipRetryWaits()
    await t.add()
    expect((await t.is('Transient')).message).toContain(status.message)
    expect((await t.get()).status.retryCount).toBe(0)
    broken.remove()
    await t.is('Ready')
  })

  test('on the status of a healthy object fails nothing', async () => {
    const t = await widgetScene()
    await t.run(oneTry)
    t.proxy.inject({ subresource: 'status' }, faults.status({ code: 500 }), { times: 1 })
    t.skipRetryWaits()
    await t.add()
    await t.is('Ready')
  })

  test("that is a webhook's verdict on the object does spend one", async () => {
    const t = await widgetScene()
    await t.run(oneTry)
    const message = 'admission webhook "sizes.example.com" denied the request: cannot read the size'
    t.proxy.inject(childWrite, faults.status({ code: 500, message }))
    await t.add()
    await t.is('RetriesExhausted')
  })
})

describe('an outage', () => {
  test.each([
    ['a 403', faults.forbidden()],
    ['a 401', faults.status({ code: 401 })],
    ['a plain 500', faults.status({ code: 500 })],
  ])('%s from a server that is not ready pauses the manager, and stalls nothing', async (_, fault) => {
    const t = await widgetScene()
    const classes: unknown[] = []
    const manager = await t.run({
      ...oneTry,
      reconcile: (widget, ctx) =>
        publish(widget, ctx).catch((error) => (classes.push(classifyError(error)), Promise.reject(error))),
    })
    const starting = t.proxy.inject(({ path }) => path === '/readyz', fault)
    t.proxy.inject(childWrite, fault, { times: 1 })
    t.skipRetryWaits()
    await t.add()
    await expect.poll(() => metric(manager, 'evenkeel_paused')).toBe(1)
    starting.remove()
    await t.is('Ready')
    expect(classes).toEqual(['Transient'])
    expect(t.proxy.count({ subresource: 'status' })).toBe(1)
  })

  test('an error is not counted if the outage behind it ended before the reconcile did', async () => {
    const t = await widgetScene()
    const slow = gate()
    const manager = await t.run({
      ...oneTry,
      reconcile: (widget, ctx) =>
        publish(widget, ctx).catch(() => slow.pass().then(() => Promise.reject(new Error('no cause')))),
    })
    t.skipRetryWaits()
    const away = t.proxy.inject(({ path }) => path === '/readyz', faults.lostRequest())
    t.proxy.inject(childWrite, faults.lostRequest(), { times: 1 })
    await t.add()
    await expect.poll(() => metric(manager, 'evenkeel_paused')).toBe(1)
    away.remove()
    await expect.poll(() => metric(manager, 'evenkeel_paused')).toBe(0)
    slow.open()
    await t.is('Ready')
  })

  test('of another cluster is a Retriable failure, and pauses nothing', async () => {
    const t = await widgetScene()
    const other = await startFaultProxy({ kubeconfig: t.kubeconfig })
    onTestFinished(() => other.stop())
    const remote = createClient({ kubeconfig: other.kubeconfig, namespace: t.namespace })
    const manager = await t.run({ reconcile: async () => void (await remote.get(ConfigMap, 'there')) })
    await other.goOffline()
    await t.add()
    expect((await t.is('Retriable')).message).toContain('No response from the API server')
    expect(await metric(manager, 'evenkeel_paused')).toBe(0)
  })
})

describe('a denial', () => {
  let requests = 0
  const freeze = () =>
    faults.status({
      code: 400,
      message: `admission webhook "freeze.example.com" denied the request: change freeze (id ${++requests})`,
    })()

  test.each([
    ['RBAC', faults.forbidden()],
    ['a webhook', freeze],
  ])(
    'by %s is tried again with a backoff, writes nothing meanwhile, and lifts by itself',
    async (_, fault) => {
      const t = await widgetScene()
      const onFailure = (_: Widget, { time }) => ({ text: `failed at ${time}` })
      const manager = await t.run({ onFailure }, { random: () => 0.999999 })
      const denial = t.proxy.inject(childWrite, fault)
      await t.add()
      await t.is('Stalled')
      const waits: number[] = []
      for (let round = 0; round < 11; round++) {
        await expect.poll(() => t.clock.pending('requeue')).toHaveLength(1)
        waits.push(t.clock.pending('requeue')[0]! / 1000)
        await t.clock.advance(waits.at(-1)! * 1000)
      }
      await t.quiet()
      expect(waits).toEqual([1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300])
      expect([t.proxy.count({ subresource: 'status' }), (await t.events()).length]).toEqual([1, 1])
      expect(manager.inspect()).toMatchObject([{ busy: false, retryCount: 0 }])
      expect(why(await t.get())).toContain('it recovers with no edit')
      denial.remove()
      await t.clock.advance('5m')
      await t.is('Ready')
    },
  )

  test('is final under a bounded policy, and `why` names what restarts the object', async () => {
    const t = await widgetScene()
    await t.run(oneTry)
    t.proxy.inject(childWrite, faults.forbidden(), { times: 1 })
    await t.add()
    await t.is('Stalled')
    await t.label({ poke: 'yes' })
    await t.clock.advance('1h')
    await t.quiet()
    expect(t.seen).toHaveLength(1)
    expect(why(await t.get())).toMatch(/edit the spec.*a new label .* does nothing/s)
    await t.edit('again')
    await t.is('Ready')
  })
})

test('a misspelt field in metadata is refused too', async () => {
  const t = await widgetScene()
  await t.run({
    reconcile: async (_, ctx) =>
      void (await ctx.apply(ConfigMap, { metadata: { name: 'a', lables: { a: 'b' } } })),
  })
  await t.add()
  expect((await t.is('Terminal')).message).toContain('lables')
})

test.each([
  ['a misspelt field', { imagePulPolicy: 'Always' }],
  ['a quantity that is not one', { resources: { limits: { memory: '1GB' } } }],
  ['a number for text', { workingDir: 7 }],
])('an apply with %s can never succeed, so it is Terminal', async (_, container) => {
  const t = await widgetScene()
  const pod = { metadata: { name: 'a' }, spec: { containers: [{ name: 'a', image: 'a', ...container }] } }
  await t.run({ owns: [Pod], reconcile: async (_, ctx) => void (await ctx.apply(Pod, pod)) })
  await t.add()
  await t.is('Terminal')
  expect(t.clock.pending('requeue')).toEqual([])
})
