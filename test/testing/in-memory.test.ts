import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { createClient } from 'evenkeel'
import { ConfigMap, Namespace, Role, RoleBinding, ServiceAccount } from 'evenkeel/kinds'
import { startCluster } from 'evenkeel/testing'
import { expect, onTestFinished, test } from 'vitest'
import { findClusterConfig } from '../../src/kube/auth/kubeconfig.js'
import { connect } from '../../src/kube/real-world.js'

async function start() {
  const notices: string[] = []
  const cluster = await startCluster({ inMemory: true, onProgress: (line) => notices.push(line) })
  onTestFinished(cluster.stop)
  return { cluster, notices, client: createClient(cluster) }
}

test('it needs no program, does not hold the process, and leaves nothing behind', () => {
  const script = `
    import { startCluster } from 'evenkeel/testing'
    const { programs, directory } = await startCluster({ inMemory: true })
    console.log(JSON.stringify({ programs, directory }))`
  const output = execFileSync(process.execPath, ['--input-type=module', '-e', script], { env: { PATH: '' } })
  const { programs, directory } = JSON.parse(output.toString())
  expect([programs, existsSync(directory)]).toEqual([{}, false])
})

test.each([{ node: true }, { apiServerFlags: ['--v=2'] }])('it refuses %j', async (other) => {
  await expect(startCluster({ inMemory: true, ...other })).rejects.toThrow('Give only one of them')
})

test('a server that is stopped and started keeps its objects and its address', async () => {
  const { cluster, client } = await start()
  await client.create(ConfigMap, { metadata: { name: 'kept' } })
  await cluster.stopApiServer()
  await expect(client.get(ConfigMap, 'kept')).rejects.toMatchObject({ reason: 'Unreachable' })
  await cluster.startApiServer()
  expect(await client.get(ConfigMap, 'kept')).toBeDefined()
  await cluster.stop()
  await expect(cluster.startApiServer()).rejects.toThrow('has been stopped')
})

test.each([
  [
    { user: 'ada', groups: ['readers'] },
    { kind: 'Group', name: 'readers' },
  ],
  [{ serviceAccount: 'reader' }, { kind: 'ServiceAccount', name: 'reader' }],
])('%j may do only what RBAC grants', async (identity, subject) => {
  const { cluster, client } = await start()
  const own = createClient({ kubeconfig: await cluster.kubeconfigFor(identity) })
  const list = () => own.list(ConfigMap, { namespace: 'default' })
  await expect(list()).rejects.toMatchObject({ code: 403 })
  const metadata = { name: 'read' }
  await client.create(Role, {
    metadata,
    rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list'] }],
  })
  await client.create(RoleBinding, { metadata, roleRef: { kind: 'Role', name: 'read' }, subjects: [subject] })
  expect(await list()).toHaveLength(1)
  await expect(own.list(Namespace)).rejects.toMatchObject({ code: 403 })
})

test('a request is refused with no credentials, with wrong or revoked ones, and in the name of another', async () => {
  const { cluster, client } = await start()
  const config = findClusterConfig({ kubeconfig: await cluster.kubeconfigFor({ serviceAccount: 'a' }) })
  async function codeFor(user) {
    const { world, server } = connect({ ...config, user })
    return (await world.send({ method: 'GET', path: '/apis', timeoutMs: 60_000 }).finally(server.close)).code
  }
  const users = [config.user, {}, { token: 'wrong' }, { ...config.user, as: 'b' }]
  expect(await Promise.all(users.map(codeFor))).toEqual([200, 403, 401, 403])
  await client.delete(ServiceAccount, 'a')
  expect(await codeFor(config.user)).toBe(401)
})

test('what the model does not cover gets a 501, and is reported once', async () => {
  const { client, notices } = await start()
  for (const path of ['/metrics', '/metrics'])
    await expect(client.read(path)).rejects.toMatchObject({
      code: 501,
      message: expect.stringContaining(path),
    })
  await expect.poll(() => notices).toEqual(['The in-memory cluster does not model the path /metrics.'])
})
