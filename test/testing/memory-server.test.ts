import { expect, test } from 'vitest'
import { PlannedWrites } from '../../src/cli/plan/planned-writes.js'
import { isConflict } from '../../src/failure/classify.js'
import { ConfigMap } from '../../src/kube/kinds.js'
import { inMemory } from '../support/in-memory.js'

const metadata = { name: 'a' }

test("a second field manager's annotation and the first one's fields leave each other alone", async () => {
  const { client } = inMemory()
  const mark = { metadata: { ...metadata, annotations: { mark: 'x' } } }
  await client.apply(ConfigMap, { metadata: { ...metadata, annotations: { own: 'y' } }, data: { k: '1' } })
  const marked = await client.apply(ConfigMap, mark, { fieldManager: 'second' })
  expect([marked.metadata.annotations, marked.data]).toEqual([{ own: 'y', mark: 'x' }, { k: '1' }])
  const applied = await client.apply(ConfigMap, { metadata, data: { k: '2' } })
  expect([applied.metadata.annotations, applied.data]).toEqual([{ mark: 'x' }, { k: '2' }])
  expect(applied.metadata.managedFields?.map(({ manager }) => manager).sort()).toEqual(['evenkeel', 'second'])
})

test('a delete keeps to its preconditions, and a dry run stores nothing', async () => {
  const { client } = inMemory()
  const first = await client.create(ConfigMap, { metadata }, { fieldValidation: 'Strict' })
  const second = await client.patch(ConfigMap, 'a', { data: { k: '1' } })
  const { resourceVersion } = first.metadata
  await expect(client.delete(ConfigMap, 'a', { resourceVersion })).rejects.toSatisfy(isConflict)
  await client.delete(ConfigMap, 'a', { uid: 'another' })
  await client.asDryRun().patch(ConfigMap, 'a', { data: { k: '2' } })
  await client.asDryRun().delete(ConfigMap, 'a')
  expect(await client.list(ConfigMap)).toEqual([second])
  await client.delete(ConfigMap, 'a', { resourceVersion: second.metadata.resourceVersion })
  expect(await client.list(ConfigMap)).toEqual([])
})

test('a watch shows objects as they enter and leave its selector', async () => {
  const { client } = inMemory()
  const label = (tier: string) => client.apply(ConfigMap, { metadata: { ...metadata, labels: { tier } } })
  const types: string[] = []
  for await (const { type } of client.watch(ConfigMap, { selector: 'tier=web' })) {
    types.push(type)
    if (type === 'SYNCED') for (const tier of ['db', 'web', 'web', 'db']) await label(tier)
    if (type === 'DELETED') break
  }
  expect(types).toEqual(['LISTING', 'SYNCED', 'ADDED', 'MODIFIED', 'DELETED'])
})

test('a plan deletes at a version of its own making, and nothing under another uid', async () => {
  const cluster = inMemory()
  const stored = await cluster.client.create(ConfigMap, { metadata })
  const writes = new PlannedWrites(cluster.world.send)
  const { client } = inMemory(writes.send)
  await client.delete(ConfigMap, 'a', { uid: 'another' })
  expect(writes.outcomes).toEqual([])
  const { resourceVersion } = (await client.patch(ConfigMap, 'a', { data: { k: '1' } })).metadata
  await client.delete(ConfigMap, 'a', { resourceVersion })
  expect(writes.outcomes).toMatchObject([{ before: stored, after: undefined }])
  expect([await client.get(ConfigMap, 'a'), await cluster.client.get(ConfigMap, 'a')]).toEqual([
    undefined,
    stored,
  ])
})
