import { createClient, createManager, standingOf } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { faults, installCrds, startCluster, startFaultProxy, type Cluster } from 'evenkeel/testing'
import { afterAll, beforeAll, expect, test } from 'vitest'
import controller, { Greeting } from '../src/controller.js'

let cluster: Cluster

// A real API server. The first start on a machine downloads it.
beforeAll(async () => {
  cluster = await startCluster()
  await installCrds(cluster, [controller])
}, 600_000)
afterAll(() => cluster?.stop())

test('publishes a greeting, even when the API server fails at first', { timeout: 120_000 }, async () => {
  await using proxy = await startFaultProxy({ kubeconfig: cluster.kubeconfig })
  proxy.inject({ verb: 'write', resource: 'configmaps' }, faults.unavailable(), { times: 2 })
  await using manager = createManager({ kubeconfig: proxy.kubeconfig, controllers: [controller] })
  await manager.start()

  const client = createClient({ kubeconfig: cluster.kubeconfig })
  await client.create(Greeting, { metadata: { name: 'hello' }, spec: { message: 'Hi' } })
  const state = () =>
    client.get(Greeting, 'hello').then((greeting) => greeting && standingOf(greeting)?.state)
  await expect.poll(state, { timeout: 60_000 }).toBe('Ready')

  const configMap = await client.get(ConfigMap, 'hello')
  expect(configMap?.data).toEqual({ message: 'Hi' })
})
