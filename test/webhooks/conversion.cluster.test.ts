import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { defineAdmission, defineController } from 'evenkeel'
import { CustomResourceDefinition } from 'evenkeel/kinds'
import { installCrds } from 'evenkeel/testing'
import { expect, inject, test } from 'vitest'
import { z } from 'zod'
import { startScene } from '../support/scene.js'
import { Widget } from '../support/widget.js'
import { caches } from './support.js'

const controllerOf = (Cache) =>
  defineController(Cache, {
    reconcile: ({ spec }) => ({ status: { readyReplicas: spec.replicas, leader: 'c-0' } }),
  })

async function start(old?: object) {
  const t = await startScene()
  const kinds = caches({}, old)
  t.skipRetryWaits()
  await t.start(controllerOf(kinds.Cache))
  async function kubectlApply(flags: string[], { apiVersion }, spec: object) {
    const args = [
      `--kubeconfig=${t.kubeconfig}`,
      `--namespace=${t.namespace}`,
      '--cache-dir=',
      'apply',
      '-f-',
    ]
    const child = spawn(inject('kubectl'), [...args, ...flags], { stdio: ['pipe', 'ignore', 'pipe'] })
    child.stdin.end(JSON.stringify({ apiVersion, kind: 'Cache', metadata: { name: 'c' }, spec }))
    const [[code], errors] = await Promise.all([once(child, 'close'), text(child.stderr)])
    expect(code, errors).toBe(0)
  }
  return { ...t, ...kinds, kubectlApply, spec: async (kind) => (await t.client.get(kind, 'c')).spec }
}

test('an old client reads and writes in every way, and the controller sees only the stored version', async () => {
  const { client, Cache, Alpha, Beta, spec, kubectlApply, ...t } = await start()
  await client.create(Cache, { metadata: { name: 'c' }, spec: { replicas: 1, zone: 'b' } })
  await t.until(Cache, 'c', 'Ready')
  const seen = await client.get(Alpha, 'c')
  expect(seen).toMatchObject({ spec: { size: 1 }, status: { ready: 1, observedGeneration: 1 } })

  await client.update(Alpha, { ...seen, spec: { size: 2, legacy: 'kept' } })
  await client.patch(Alpha, 'c', { spec: { size: 3 } })
  await client.patch(Beta, 'c', { spec: { zone: 'c' } })
  await kubectlApply([], Alpha, { size: 4 })
  expect(await spec(Cache)).toEqual({ replicas: 4, zone: 'c' })
  expect(await spec(Alpha)).toEqual({ size: 4, legacy: 'kept' })
  await t.until(Cache, 'c', 'Ready')
  expect((await client.list(Cache))[0].status).toMatchObject({ readyReplicas: 4, leader: 'c-0' })
})

test('managers that apply through different versions keep their own fields, and conflict over shared ones', async () => {
  const { client, Cache, Alpha, spec, kubectlApply } = await start()
  const apply = (fieldManager, kind, spec) =>
    client.apply(kind, { metadata: { name: 'c' }, spec }, { fieldManager })
  const [http, admin] = [
    { name: 'http', number: 80 },
    { name: 'admin', number: 81, public: false },
  ]
  await kubectlApply(['--server-side', '--field-manager=old'], Alpha, {
    size: 1,
    tlsSecret: 's',
    legacy: 'l',
    ports: [http],
  })
  await apply('new', Cache, { zone: 'b', ports: [admin] })
  await apply('old', Alpha, { size: 2, legacy: 'l', ports: [http] })
  expect(await spec(Cache)).toEqual({ replicas: 2, zone: 'b', ports: expect.arrayContaining([http, admin]) })

  await expect(apply('new', Cache, { replicas: 9 })).rejects.toThrow('conflict with "old"')
  await apply('new', Cache, { zone: 'c', ports: [admin] })
  await apply('old', Alpha, { size: 2, legacy: 'l' })
  expect(await spec(Cache)).toEqual({ replicas: 2, zone: 'c', ports: [admin] })
  expect((await spec(Alpha)).legacy).toBe('l')

  // While both versions have managers, an apply cannot remove one of several remembered fields. A patch can.
  await apply('new', Cache, {})
  expect(await spec(Cache)).toEqual({ replicas: 2, zone: 'c' })
  await client.patch(Cache, 'c', { spec: { zone: null } })
  expect(await spec(Cache)).toEqual({ replicas: 2 })
})

test('a replacement keeps the fields that its version lacks, and a saved annotation brings no old ones back', async () => {
  const { client, Cache, Alpha, spec, kubectlApply, ...t } = await start()
  const replace = async (kind, spec) => {
    await t.until(Cache, 'c', 'Ready')
    const { resourceVersion } = (await client.get(kind, 'c')).metadata
    await client.update(kind, { metadata: { name: 'c', resourceVersion }, spec })
  }
  await client.create(Cache, { metadata: { name: 'c' }, spec: { replicas: 1, zone: 'first' } })
  const { annotations } = (await client.get(Alpha, 'c')).metadata

  await replace(Alpha, { size: 2, legacy: 'kept' })
  expect(await spec(Cache)).toEqual({ replicas: 2, zone: 'first' })
  await replace(Cache, { replicas: 3, zone: 'second' })
  expect(await spec(Alpha)).toEqual({ size: 3, legacy: 'kept' })

  await client.apply(Alpha, { metadata: { name: 'c', annotations }, spec: { size: 4 } }, { force: true })
  expect(await spec(Cache)).toEqual({ replicas: 4, zone: 'second' })
  await client.patch(Alpha, 'c', { metadata: { annotations }, spec: { size: 5 } })
  await kubectlApply([], Alpha, { size: 6 })
  expect(await spec(Cache)).toEqual({ replicas: 6, zone: 'second' })
})

test('an object that is nested beyond the limit is still converted whole, and can be deleted', async () => {
  const t = await startScene()
  const { client, namespace } = t
  const config = z.record(z.string(), z.unknown())
  const { Cache, Alpha } = caches(
    { spec: z.object({ extra: config }) },
    {
      spec: z.object({ more: config }),
      up: ({ spec }) => ({ spec: { extra: spec.more } }),
      down: ({ spec }) => ({ spec: { more: spec.extra } }),
    },
  )
  await installCrds(t, [Cache])
  const deep = `{"a":${'["é\\"]",'.repeat(400)}1${']'.repeat(400)}}`
  const metadata = { name: 'c', finalizers: ['example.com/hold'] }
  await client.create(Cache, { metadata, spec: { extra: JSON.parse(deep) } })
  await t.start(defineAdmission(Cache, { operations: ['CREATE', 'UPDATE', 'DELETE'], validate() {} }))

  expect(JSON.stringify((await client.list(Alpha, { namespace }))[0].spec.more)).toBe(deep)
  await expect(client.patch(Alpha, 'c', { spec: { more: { b: 1 } } })).rejects.toThrow('more than 200 levels')
  await client.delete(Alpha, 'c')
  await client.patch(Alpha, 'c', { metadata: { finalizers: null } })
  await t.untilGone(Cache, 'c')
})

test('before a manager has registered, a write through another version fails instead of losing fields', async () => {
  const t = await startScene()
  const { Cache, Alpha } = caches()
  await installCrds(t, [Cache])
  await expect(t.client.create(Alpha, { metadata: { name: 'c' }, spec: { size: 1 } })).rejects.toThrow(
    'evenkeel-not-registered',
  )
  await t.client.delete(CustomResourceDefinition, `caches.${Cache.group}`)
})

test('a converter that throws names the object and the cause', async () => {
  const { client, Alpha, namespace } = await start({
    up: ({ spec }) => ({ spec: { replicas: spec.legacy.length } }),
  })
  await expect(client.create(Alpha, { metadata: { name: 'c' }, spec: { size: 1 } })).rejects.toThrow(
    new RegExp(`Cannot convert Cache ${namespace}/c from \\S+v1alpha1 to \\S+v1: .*reading 'length'`),
  )
})

test('fields too large to remember refuse the write, and never the list', async () => {
  const { client, Cache, Alpha, namespace } = await start()
  const big = 'x'.repeat(300_000)
  await client.create(Cache, { metadata: { name: 'c' }, spec: { replicas: 1, extra: { big } } })
  expect(await client.list(Alpha, { namespace })).toMatchObject([{ spec: { size: 1 } }])
  await expect(client.patch(Alpha, 'c', { spec: { size: 2 } })).rejects.toThrow('only v1 has do not fit')
  await expect(
    client.create(Alpha, { metadata: { name: 'd' }, spec: { size: 1, legacy: big } }),
  ).rejects.toThrow('only v1alpha1 has do not fit')
})

test.each([
  ['the whole child', true, true],
  ['a path', ['spec.tlsSecret'], ['spec.tls.secret']],
])(
  'initial values of %s are kept when the next release applies it at another version',
  async (_, before, after) => {
    const t = await startScene()
    const { Cache, Alpha } = caches()
    t.skipRetryWaits()
    await t.start(controllerOf(Cache))
    const release = (kind, spec, initial) =>
      defineController(Widget, {
        owns: [kind],
        async reconcile(_, ctx) {
          await ctx.apply(kind, { metadata: { name: 'c' }, spec }, { initial })
          return { status: { text: kind.version } }
        },
      })
    const lastVersion = async () => (await t.client.get(Widget, 'a')).status?.text
    const old = await t.start(release(Alpha, { size: 1, tlsSecret: 'first' }, before))
    await t.client.create(Widget, { metadata: { name: 'a' }, spec: {} })
    await expect.poll(lastVersion).toBe('v1alpha1')
    await old.stop()

    await t.start(release(Cache, { replicas: 1, tls: { secret: 'second' } }, after))
    await expect.poll(lastVersion).toBe('v1')
    expect((await t.client.get(Cache, 'c')).spec).toEqual({ replicas: 1, tls: { secret: 'first' } })
  },
)
