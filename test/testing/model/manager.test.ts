import { expect, onTestFinished, test } from 'vitest'
import greetings, { Greeting } from '../../../examples/greeting/controller.js'
import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  CustomResourceDefinition,
  Event,
  Lease,
  Role,
  RoleBinding,
  ServiceAccount,
} from '../../../src/kube/kinds.js'
import { realWorld } from '../../../src/kube/real-world.js'
import { createLogger } from '../../../src/observe/logger.js'
import { crdOf } from '../../../src/resource/crd.js'
import { managerIn } from '../../../src/runtime/manager/manager.js'
import { rolesFor } from '../../../src/runtime/rbac/roles.js'
import { inMemory, newModel } from '../../support/in-memory.js'

async function installed({ withRoles }) {
  const template = newModel()
  const { client } = inMemory(template.send)
  await client.apply(CustomResourceDefinition, crdOf(Greeting))
  const kinds = { ClusterRole, ClusterRoleBinding, Role, RoleBinding, ServiceAccount }
  const roles = rolesFor([greetings], { name: 'greeter', namespace: 'n', leaderElection: true })
  for (const role of withRoles ? roles : []) await client.apply(kinds[role.kind], role)
  const model = template.fork(template.options)
  const headers = { 'impersonate-user': 'system:serviceaccount:n:greeter' }
  const { server } = inMemory(model.send)
  const manager = managerIn(
    realWorld((request) => model.send({ ...request, headers })),
    server,
    { controllers: [greetings], leaderElection: { name: 'greeter' }, log: createLogger({ level: 'silent' }) },
  )
  onTestFinished(() => manager.abort())
  return { template, manager, client: inMemory(model.send).client }
}

test('a manager with only its own roles runs on a fork of the model', async () => {
  const { template, manager, client } = await installed({ withRoles: true })
  await manager.start()
  await client.create(Greeting, { metadata: { name: 'hello' }, spec: { message: 'Hi', shout: true } })
  await expect.poll(async () => (await client.get(Greeting, 'hello'))?.status?.configMap).toBe('hello')
  expect((await client.get(ConfigMap, 'hello'))?.data).toEqual({ message: 'HI' })
  expect(await client.list(Lease)).toHaveLength(1)

  expect(await client.delete(Greeting, 'hello')).toBeDefined()
  await expect.poll(() => client.get(Greeting, 'hello')).toBeUndefined()
  await expect
    .poll(async () => (await client.list(Event)).map(({ note }) => note))
    .toContain('No longer saying "Hi"')
  expect(template.store.get('configmaps', 'n', 'hello')).toBeUndefined()
})

test('a manager with no roles is told what it lacks', async () => {
  const { manager } = await installed({ withRoles: false })
  await expect(manager.start()).rejects.toThrow(/greetings/)
})
