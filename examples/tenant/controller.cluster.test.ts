import { Namespace, ResourceQuota } from 'evenkeel/kinds'
import { expect, test } from 'vitest'
import { startScene } from '../../test/support/scene.js'
import controller, { Tenant } from './controller.js'

test('an environment that leaves the list loses its namespace, even while the controller is down', async () => {
  const scene = await startScene()
  const { client, namespace: name } = scene
  const manager = await scene.start(controller, { namespaces: [] })
  await client.create(Tenant, { metadata: { name }, spec: { environments: ['test', 'live'], pods: 3 } })
  await scene.until(Tenant, name, 'Ready')
  const quota = await client.get(ResourceQuota, { namespace: `${name}-test`, name: 'tenant' })
  expect(quota?.spec?.hard).toEqual({ pods: '3' })

  await manager.stop()
  await client.patch(Tenant, name, { spec: { environments: ['live'] } })
  scene.proxy.clearRequests()
  await scene.start(controller, { namespaces: [] })
  await scene.until(Tenant, name, 'Ready')

  expect(scene.writes()).toEqual([`delete namespaces ${name}-test`, `apply tenants/status ${name}`])
  expect((await client.get(Namespace, `${name}-live`))?.status?.phase).toBe('Active')
  expect((await client.get(Tenant, name))?.status?.namespaces).toEqual([`${name}-live`])
})
