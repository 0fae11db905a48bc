import { ConfigMap } from 'evenkeel/kinds'
import { expect, test } from 'vitest'
import { metric, startScene } from '../../test/support/scene.js'
import controller, { Greeting } from './controller.js'

test('a new greeting costs one reconcile and three writes, and a restart costs none', async () => {
  const scene = await startScene()
  const manager = await scene.start(controller)
  await scene.client.create(Greeting, { metadata: { name: 'hello' }, spec: { message: 'hi' } })
  await scene.until(Greeting, 'hello', 'Ready')
  await scene.quiet()

  expect((await scene.client.get(ConfigMap, 'hello'))?.data).toEqual({ message: 'hi' })
  expect((await scene.client.get(Greeting, 'hello'))?.status?.configMap).toBe('hello')
  expect(scene.writes()).toEqual([
    'patch greetings hello',
    'apply configmaps hello',
    'apply greetings/status hello',
  ])
  expect(await metric(manager, 'controller_runtime_reconcile_total')).toBe(1)
  expect(scene.proxy.count({ code: 409 })).toBe(0)

  await manager.stop()
  scene.proxy.clearRequests()
  const restarted = await scene.start(controller)
  await scene.quiet()
  expect(await metric(restarted, 'controller_runtime_reconcile_total')).toBe(1)
  expect(scene.writes()).toEqual([])
})
