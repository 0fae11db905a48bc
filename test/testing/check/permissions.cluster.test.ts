import { text } from 'node:stream/consumers'
import { expect, onTestFinished, test } from 'vitest'
import { defineController } from 'evenkeel'
import { ConfigMap, Namespace, ResourceQuota } from 'evenkeel/kinds'
import { createGeneratedUser } from '../../../src/testing/check/real/generated-user.js'
import { Denials } from '../../../src/testing/check/run/denials.js'
import { parseRequest } from '../../../src/testing/proxy/request.js'
import { connectUpstream } from '../../../src/testing/proxy/upstream.js'
import { Errand } from '../../production/support/errands.js'
import { startScene } from '../../support/scene.js'

/** Each refuses everyone's new ConfigMaps, and resolves to a function that ends that. */
const obstacles = {
  async 'a full quota'(client, namespace) {
    const metadata = { namespace, name: 'none' }
    await client.create(ResourceQuota, { metadata, spec: { hard: { configmaps: '0' } } })
    return () => client.delete(ResourceQuota, metadata)
  },
  async 'a terminating namespace'(client, namespace) {
    const metadata = { namespace, name: 'held', finalizers: ['example.com/hold'] }
    await client.create(ConfigMap, { metadata })
    await client.delete(Namespace, namespace)
    return () => client.patch(ConfigMap, metadata, { metadata: { finalizers: [] } })
  },
}

test.each(Object.keys(obstacles))('%s that ends after its 403 is no missing permission', async (obstacle) => {
  const { client, kubeconfig, namespace: prefix } = await startScene()
  const namespace = `${prefix}-blocked`
  await client.create(Namespace, { metadata: { name: namespace } })
  const controller = defineController(Errand, { owns: [ConfigMap], reconcile() {} })
  const user = await createGeneratedUser({ kubeconfig, admin: client }, [controller])
  onTestFinished(async () => void (await user.remove()))
  const upstream = await connectUpstream(kubeconfig)
  onTestFinished(upstream.close)

  const path = `/api/v1/namespaces/${namespace}/configmaps?dryRun=All`
  const body = Buffer.from(JSON.stringify({ metadata: { name: 'new' } }))
  const post = (headers = {}) =>
    upstream.send('POST', path, { ...headers, 'content-type': 'application/json' }, body)
  const create = async () => (await post()).resume().statusCode
  const end = await obstacles[obstacle](client, namespace)
  await expect.poll(create).toBe(403)

  const codes = []
  async function send(headers) {
    const response = await post(headers)
    if (codes.push(response.statusCode) === 1) {
      await end()
      await expect.poll(create).not.toBe(403)
    }
    return response
  }
  const denials = new Denials()
  const sending = { send, codeOf: ({ statusCode }) => statusCode, textOf: text }
  ;(await denials.sendAs(user.name, parseRequest('POST', path), sending)).resume()

  expect(codes.map((code) => code === 403)).toEqual([true, false])
  expect(denials.problems(() => false)).toEqual([])
})
