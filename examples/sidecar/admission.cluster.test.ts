import { Pod, ServiceAccount } from 'evenkeel/kinds'
import { startTestEnv } from 'evenkeel/testing'
import { expect, inject, test } from 'vitest'
import admission from './admission.js'

const pod = (name: string, image: string, labels = { 'example.com/ship-logs': 'true' }) => ({
  metadata: { name, labels },
  spec: { containers: [{ name: 'web', image }] },
})

test('a pod that asks for the shipper gets it once, and needs a tag', async () => {
  await using env = await startTestEnv({ kubeconfig: inject('kubeconfig') })
  await env.start(admission)
  await expect.poll(() => env.client.get(ServiceAccount, 'default')).toBeDefined()

  const shipped = await env.client.create(Pod, pod('shipped', 'web:2'))
  expect(shipped.spec.initContainers.map(({ name }) => name)).toEqual(['log-shipper'])
  expect(shipped.metadata.annotations).toEqual({ 'example.com/log-shipper': 'injected' })

  await expect(env.client.create(Pod, pod('untagged', 'host:5000/web'))).rejects.toThrow('needs a tag')
  const plain = await env.client.create(Pod, pod('plain', 'web', {}))
  expect(plain.spec.initContainers).toBeUndefined()
})
