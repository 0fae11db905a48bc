import { faults } from 'evenkeel/testing'
import { expect, test } from 'vitest'
import { startScene } from '../../test/support/scene.js'
import { Bucket, bucketController } from './controller.js'
import { memoryStorage } from './storage.js'

test('a crash before the id is saved makes no second bucket, and deletion removes it', async () => {
  const scene = await startScene()
  const storage = memoryStorage()
  const manager = await scene.start(bucketController(storage))
  const crash = scene.proxy.inject(
    { subresource: 'status' },
    async (request, forward) => {
      await manager.abort()
      return faults.lostRequest()(request, forward)
    },
    { times: 1 },
  )
  await scene.client.create(Bucket, { metadata: { name: 'photos' } })
  await crash.reached
  await manager.stopped

  await scene.start(bucketController(storage))
  await scene.until(Bucket, 'photos', 'Ready')
  const bucket = await scene.client.get(Bucket, 'photos')
  expect([...storage.buckets]).toEqual([[bucket?.status?.id, { tag: bucket?.metadata.uid, gigabytes: 10 }]])

  await scene.client.delete(Bucket, 'photos')
  await scene.untilGone(Bucket, 'photos')
  expect(storage.buckets.size).toBe(0)
})

test('a bucket that the account has no room for waits until another is deleted', async () => {
  const scene = await startScene()
  const manager = await scene.start(bucketController(memoryStorage(1)))
  await scene.client.create(Bucket, { metadata: { name: 'first' } })
  await scene.until(Bucket, 'first', 'Ready')
  await scene.client.create(Bucket, { metadata: { name: 'second' } })
  expect((await scene.until(Bucket, 'second', 'Capacity')).message).toBe('Waiting for room in pool buckets')

  await scene.client.delete(Bucket, 'first')
  await scene.untilGone(Bucket, 'first')
  manager.wake('buckets')
  await scene.until(Bucket, 'second', 'Ready')
})
