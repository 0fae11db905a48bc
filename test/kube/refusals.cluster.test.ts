// Requests that the server would refuse without saying what they were about.
import { describe, expect, onTestFinished, test } from 'vitest'
import { classifyError, createClient, defineController, defineKind, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { installCrds } from 'evenkeel/testing'
import { z } from 'zod'
import { widgetScene } from '../runtime/support.js'
import { startScene } from '../support/scene.js'

const Glossary = defineResource({
  group: 'test.evenkeel.dev',
  version: 'v1',
  kind: 'Glossary',
  spec: z.object({ terms: z.record(z.string(), z.string()) }),
})

test('a child with keys beyond the limit of YAML is applied, and only once', async () => {
  const t = await widgetScene()
  await installCrds(t, [Glossary])
  const keys = [
    ...[1020, 1021, 1022, 1023, 1024, 30_000].map((length) => 'k'.repeat(length)),
    ...['"', '\\', '\u2028', '\x01', '語', '😀', '":'].flatMap((text) =>
      [171, 1100].map((count) => text.repeat(count)),
    ),
  ]
  const terms = Object.fromEntries(keys.map((key) => [key, `${key}":`]))
  await t.run({
    owns: [Glossary],
    reconcile: async (_, ctx) =>
      void (await ctx.apply(Glossary, { metadata: { name: 'long' }, spec: { terms } })),
  })
  await t.add()
  await t.edit('again')
  await expect.poll(async () => (await t.client.get(Glossary, 'long'))?.spec).toEqual({ terms })
  await t.quiet()
  expect(t.proxy.count({ verb: 'write', resource: Glossary.plural })).toBe(1)
})

describe('an object that is too large', () => {
  test.each([
    ['etcd', 'x'.repeat(2_500_000), 1],
    ['the API server', '語'.repeat(1_500_000), 1],
    ['the client', 'x'.repeat(40_000_000), 0],
  ])('is named when %s refuses it', async (_, text, sent) => {
    const { client, proxy, namespace, kubeconfig } = await startScene()
    await installCrds({ kubeconfig }, [Glossary])
    const spec = { terms: { text } }
    await client.create(Glossary, { metadata: { name: 'big' }, spec: { terms: {} } })
    const through = createClient({ kubeconfig: proxy.kubeconfig, namespace })
    onTestFinished(() => through.close())
    for (const [name, write] of [
      ['big', () => through.apply(Glossary, { metadata: { name: 'big' }, spec }, { force: true })],
      ['big', () => through.patch(Glossary, 'big', { spec })],
      ['big-', () => through.create(Glossary, { metadata: { generateName: 'big-' }, spec })],
    ]) {
      const error = await write().catch((thrown) => thrown)
      expect(error.message).toContain(`Glossary ${namespace}/${name} is too large to store: `)
      expect(classifyError(error)).toBe('Terminal')
    }
    expect(proxy.count({ verb: 'write' })).toBe(3 * sent)
  })

  test('stalls its owner, and is never sent', async () => {
    const t = await widgetScene()
    const stringData = Object.fromEntries(Array.from({ length: 20 }, (_, key) => [key, 'x'.repeat(2 ** 20)]))
    await t.run({
      owns: [Secret],
      reconcile: async (_, ctx) => void (await ctx.apply(Secret, { metadata: { name: 'dump' }, stringData })),
    })
    await t.add()
    expect((await t.is('Stalled')).message).toMatch(/Secret \S+\/dump is too large .* at most 3 MiB/)
    expect(t.proxy.count({ verb: 'write', resource: 'secrets' })).toBe(0)
  })
})

describe('a kind that is defined wrongly', () => {
  const misspelt = defineKind({ group: '', version: 'v1', kind: 'ConfigMap', plural: 'configmap' })

  test.each([
    ['plural', misspelt, 'namespaces/NAMESPACE/configmap'],
    ['scope', defineKind({ group: '', version: 'v1', kind: 'ConfigMap', namespaced: false }), 'configmaps'],
    ['scope', defineKind({ group: '', version: 'v1', kind: 'Node' }), 'namespaces/NAMESPACE/nodes'],
    [
      'scope',
      defineKind({ group: Glossary.group, version: 'v1', kind: 'Glossary', namespaced: false }),
      'glossaries',
    ],
  ])('in its %s is named with the path (%#)', async (_, kind, path) => {
    const { client, namespace, kubeconfig } = await startScene()
    await installCrds({ kubeconfig }, [Glossary])
    const object = { metadata: { name: 'a' } }
    const said = new RegExp(
      `^${kind.kind} at /apis?/${kind.apiVersion}/${path.replace('NAMESPACE', namespace)}.*plural and scope`,
    )
    await expect(client.get(kind, 'a')).rejects.toThrow(said)
    await expect(client.create(kind, object)).rejects.toThrow(said)
    await expect(client.apply(kind, object)).rejects.toThrow(said)
    await expect(client.delete(kind, 'a')).rejects.toThrow(said)
  })

  test('is named by a list, and by a manager that would watch it', async () => {
    const t = await startScene()
    await expect(t.client.list(misspelt)).rejects.toThrow('ConfigMap at /api/v1/configmap: ')
    const controller = defineController(misspelt, { reconcile() {} })
    await expect(t.start(controller)).rejects.toThrow(
      /\(ConfigMap\) at \/api\/v1\/\S*configmap\. .*plural and scope/,
    )
  })
})
