import { S3 } from '@aws-sdk/client-s3'
import { Secret } from 'evenkeel/kinds'
import { faults, startTestEnv } from 'evenkeel/testing'
import { expect, inject, onTestFinished, test, vi } from 'vitest'
import controller, { Bucket } from './controller.js'
import { credentials, hasMinio, startMinio } from './minio.js'

test('a crash before the id is stored makes no second bucket, and deletion waits until it is empty', async ({
  skip,
}) => {
  skip(!hasMinio(), 'MinIO is not installed. Run node scripts/install/s3.js')
  const { url, stop } = await startMinio()
  onTestFinished(stop)
  vi.stubEnv('AWS_ENDPOINT_URL_S3', url)
  const s3 = new S3({
    endpoint: url,
    credentials: { ...credentials },
    region: 'us-east-1',
    forcePathStyle: true,
  })
  const names = async () => (await s3.listBuckets()).Buckets?.map(({ Name }) => Name) ?? []

  await using env = await startTestEnv({ kubeconfig: inject('kubeconfig') })
  const manager = await env.start(controller)
  const crash = env.proxy.inject(
    { subresource: 'status' },
    async (request, forward) => {
      await manager.abort()
      return faults.lostRequest()(request, forward)
    },
    { times: 1 },
  )
  await env.client.create(Secret, { metadata: { name: 's3' }, stringData: credentials })
  await env.client.create(Bucket, {
    metadata: { name: 'photos' },
    spec: { credentials: 's3', versioning: true },
  })
  await crash.reached
  await manager.stopped

  await env.start(controller)
  await env.until(Bucket, 'photos', 'Ready')
  const name = (await env.client.get(Bucket, 'photos'))?.status?.name
  expect(await names()).toEqual([name])
  expect(await s3.getBucketVersioning({ Bucket: name })).toMatchObject({ Status: 'Enabled' })

  const { VersionId } = await s3.putObject({ Bucket: name, Key: 'cat', Body: 'meow' })
  await env.client.delete(Bucket, 'photos')
  expect((await env.until(Bucket, 'photos', 'Retriable')).message).toContain('BucketNotEmpty (409)')
  await s3.deleteObject({ Bucket: name, Key: 'cat', VersionId })
  const hurry = setInterval(() => void env.clock.advance('5s'), 100)
  await env.untilGone(Bucket, 'photos').finally(() => clearInterval(hurry))
  expect(await names()).toEqual([])
})
