import { createClient } from 'evenkeel'
import { Namespace, Secret, Service } from 'evenkeel/kinds'
import { faults, startFaultProxy, startRival } from 'evenkeel/testing'
import { randomUUID } from 'node:crypto'
import { beforeEach, expect, inject, onTestFinished, test, vi } from 'vitest'

const kubeconfig = inject('kubeconfig')
let client, namespace

beforeEach(async () => {
  namespace = `rival-${randomUUID()}`
  client = createClient({ kubeconfig, namespace })
  await client.create(Namespace, { metadata: { name: namespace } })
  return () => client.close()
})

test('it writes to each chosen object in turn, so that a stale write conflicts', async () => {
  const labels = { chosen: 'yes' }
  const stale = await client.create(Secret, { metadata: { name: 'a', labels } })
  await client.create(Secret, { metadata: { name: 'b', labels } })
  await client.create(Secret, { metadata: { name: 'c' } })
  const rival = startRival(Secret, { kubeconfig, namespace, selector: labels, every: 1, times: 4 })
  await expect.poll(() => rival.writes).toBe(4)
  await rival.stop()
  const secrets = await client.list(Secret, { namespace })
  expect(secrets.map(({ metadata }) => metadata.annotations?.rival)).toEqual(['3', '4', undefined])
  await expect(client.update(Secret, stale)).rejects.toMatchObject({ reason: 'Conflict' })
})

test('it never undoes a change that lands between its read and its write', async () => {
  const proxy = await startFaultProxy({ kubeconfig })
  onTestFinished(() => proxy.stop())
  await client.create(Secret, { metadata: { name: 'a' } })
  const theirs = () => client.patch(Secret, 'a', { metadata: { finalizers: ['example.com/theirs'] } })
  proxy.inject({ verb: 'patch' }, faults.before(theirs), { times: 1 })
  const change = ({ metadata: { finalizers = [] } }) => ({
    metadata: { finalizers: [...finalizers, 'example.com/rival'] },
  })
  const rival = startRival(Secret, { kubeconfig: proxy.kubeconfig, namespace, change, times: 1 })
  await expect.poll(() => rival.writes).toBe(1)
  await rival.stop()
  expect((await client.get(Secret, 'a')).metadata.finalizers).toEqual([
    'example.com/theirs',
    'example.com/rival',
  ])
})

test('it can write the status', async () => {
  await client.create(Service, { metadata: { name: 'a' }, spec: { clusterIP: 'None' } })
  const condition = {
    type: 'Rival',
    status: 'True',
    reason: 'Here',
    message: '',
    lastTransitionTime: '2020-01-01T00:00:00Z',
  }
  const rival = startRival(Service, {
    kubeconfig,
    namespace,
    subresource: 'status',
    change: () => ({ status: { conditions: [condition] } }),
  })
  await expect.poll(async () => (await client.get(Service, 'a')).status.conditions).toEqual([condition])
  await rival.stop()
})

test('a patch that the server refuses fails the test when it stops', async () => {
  await client.create(Secret, { metadata: { name: 'a' } })
  const change = vi.fn(() => ({ metadata: { labels: { 'not a label': '' } } }))
  const rival = startRival(Secret, { kubeconfig, namespace, change })
  await expect.poll(() => change).toHaveBeenCalled()
  await expect(rival.stop()).rejects.toMatchObject({ reason: 'Invalid' })
})
