import { Deployment, Pod, Service, StatefulSet } from 'evenkeel/kinds'
import { describe, expect, test } from 'vitest'
import { crashAfterEachWrite, widgetScene } from '../support.js'
import { deployment, podSpec } from './support.js'

const applying = (kind, manifest, options?) => ({
  owns: [kind],
  reconcile: async ({ spec }, ctx) => void (await ctx.apply(kind, manifest(spec.text), options)),
})

describe('a change of strategy', () => {
  test('goes through in one update, after a crash at any point, and deletes nothing', async () => {
    const manifest = (text) =>
      deployment(text, { replicas: 0, updateStrategy: text === 'second' ? { type: 'OnDelete' } : undefined })
    const crashes = await crashAfterEachWrite({
      options: () => applying(StatefulSet, manifest, { recreate: true }),
      prepare: (t) =>
        t
          .add()
          .then(() => t.is('Ready'))
          .then(() => t.client.get(StatefulSet, 'a')),
      disturb: (t) => t.edit('second'),
      async verify(t, before) {
        await t.is('Ready')
        const { metadata, spec } = await t.client.get(StatefulSet, 'a')
        expect([metadata.uid, metadata.generation]).toEqual([before.metadata.uid, 2])
        expect(spec.updateStrategy).toEqual({ type: 'OnDelete' })
      },
    })
    expect(crashes).toBeGreaterThan(2)
  })

  test("leaves another writer's partition alone if the apply is invalid for another reason too", async () => {
    const t = await widgetScene()
    const manifest = (text) =>
      deployment(
        'app',
        text === 'second'
          ? { replicas: -1, updateStrategy: { type: 'OnDelete' } }
          : { replicas: 0, minReadySeconds: text.length },
      )
    await t.run(applying(StatefulSet, manifest))
    await t.add().then(() => t.is('Ready'))
    await t.client.patch(StatefulSet, 'a', { spec: { updateStrategy: { rollingUpdate: { partition: 3 } } } })
    await t.edit('second').then(() => t.is('Stalled'))
    await t.edit('the third').then(() => t.is('Ready'))
    const { metadata, spec } = await t.client.get(StatefulSet, 'a')
    expect(spec.updateStrategy.rollingUpdate.partition).toBe(3)
    expect(JSON.stringify(metadata.managedFields.find(({ manager }) => manager === 'test'))).toContain(
      'f:partition',
    )
  })

  test('goes through on an object that someone else made, also as a dry run, and can be undone', async () => {
    const t = await widgetScene()
    await t.client.create(Deployment, deployment('app', { replicas: 0 }))
    const results = []
    await t.run({
      owns: [Deployment],
      async reconcile({ spec: { text } }, ctx) {
        const manifest = deployment('app', text === 'unset' ? {} : { strategy: { type: 'Recreate' } })
        const { spec } = await ctx.apply(Deployment, manifest, { adopt: true, dryRun: text === 'first' })
        results.push(spec.strategy.type)
      },
    })
    const stored = async () => (await t.client.get(Deployment, 'a')).spec.strategy.type
    await t.add().then(() => t.is('Ready'))
    expect([results[0], await stored()]).toEqual(['Recreate', 'RollingUpdate'])
    await t.edit('second').then(() => t.is('Ready'))
    expect(await stored()).toBe('Recreate')
    await t.edit('unset').then(() => t.is('Ready'))
    expect(await stored()).toBe('RollingUpdate')
  })
})

const withContainer = (container) => {
  const manifest = deployment('app', { replicas: 0 })
  Object.assign(manifest.spec.template.spec.containers[0], container)
  return manifest
}

describe('recreate', () => {
  test("deletes nothing when only another writer's field is in the way", async () => {
    const t = await widgetScene()
    const manifest = (text) =>
      withContainer({ livenessProbe: text === 'second' ? { exec: { command: ['true'] } } : undefined })
    await t.run(applying(Deployment, manifest, { recreate: true }))
    await t.add().then(() => t.is('Ready'))
    const { template } = withContainer({ livenessProbe: { tcpSocket: { port: 80 } } }).spec
    await t.client.patch(Deployment, 'a', { spec: { template } }, { strategic: true })
    expect((await t.edit('second').then(() => t.is('Stalled'))).message).toContain('more than 1 handler')
    expect(t.proxy.count({ verb: 'delete' })).toBe(0)
  })

  test('shows as a wait, and records no Warning, however long the old child takes to go', async () => {
    const t = await widgetScene()
    // A create would refuse these.
    const volumes = [{ name: 'tmp' }, { name: 'tmp', emptyDir: { medium: 'Memory' } }]
    const manifest = (hostname) => ({
      metadata: { name: 'p' },
      spec: { ...podSpec('app'), hostname, volumes, automountServiceAccountToken: false },
    })
    await t.run(applying(Pod, manifest, { recreate: true }))
    await t.add().then(() => t.is('Ready'))
    await t.client.patch(Pod, 'p', { metadata: { finalizers: ['example.com/slow'] } })
    expect((await t.edit('second').then(() => t.is('WaitingForChild'))).message).toContain('is being deleted')
    await t.quiet()
    await t.clock.advance('1m')
    await t.quiet()
    await t.client.patch(Pod, 'p', { metadata: { finalizers: null } })
    await t.is('Ready')
    expect((await t.client.get(Pod, 'p')).spec.hostname).toBe('second')
    expect(await t.events()).toEqual([])
  })
})

test('in a list with a repeated key the later item wins, and is not applied again', async () => {
  const t = await widgetScene()
  const variables = (...pairs) => pairs.map(([name, value]) => ({ name, value }))
  // Kubernetes 1.30 takes no such name.
  const odd = process.env.EVENKEEL_KUBERNETES_VERSION?.startsWith('1.30') ? 'odd' : 'a"],b\\'
  const env = variables(
    ['LEVEL', 'info'],
    ['FLAGS', '--level=$(LEVEL)'],
    ['PATH', '/bin'],
    ['HOME', '/home'],
    [odd, '1'],
    ['PATH', '$(PATH):$(HOME):$$(PATH)'],
    ['LEVEL', 'warn'],
    [odd, '2'],
    ['LEVEL', 'debug'],
  )
  const ports = [
    { name: 'dropped', port: 53 },
    { name: 'udp', port: 53, protocol: 'UDP' },
    { name: 'tcp', port: 53, protocol: 'TCP' },
  ]
  await t.run({
    owns: [Deployment, Service],
    async reconcile(_, ctx) {
      await ctx.apply(Deployment, withContainer({ env }))
      await ctx.apply(Service, { metadata: { name: 'a' }, spec: { clusterIP: 'None', ports } })
    },
  })
  await t.add().then(() => t.is('Ready'))
  expect((await t.client.get(Deployment, 'a')).spec.template.spec.containers[0].env).toEqual(
    variables(
      ['LEVEL', 'debug'],
      ['FLAGS', '--level=$(LEVEL)'],
      ['HOME', '/home'],
      [odd, '2'],
      ['PATH', '/bin:$(HOME):$$(PATH)'],
    ),
  )
  expect((await t.client.get(Service, 'a')).spec.ports.map(({ name }) => name)).toEqual(['tcp', 'udp'])
  await t.quiet()
  t.proxy.clearRequests()
  await t.label({ again: '' })
  await t.quiet()
  expect(t.writes()).toEqual([])
})
