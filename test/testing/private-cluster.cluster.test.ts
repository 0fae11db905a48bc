import { createClient } from 'evenkeel'
import { ConfigMap, Role, RoleBinding } from 'evenkeel/kinds'
import { startCluster } from 'evenkeel/testing'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import {
  chmodSync,
  cpSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test, vi } from 'vitest'
import { parse } from 'yaml'
import { controlPlanePrograms } from '../../src/testing/cluster/control-plane.js'
import { installed } from '../../src/testing/programs/find.js'
import { noTraces, startCaller, traces, wire } from './support.js'

function scratch(whenFinished = onTestFinished) {
  const folder = mkdtempSync(join(tmpdir(), 'cluster-test-'))
  chmodSync(folder, 0o777)
  whenFinished(() => rmSync(folder, { recursive: true }))
  return folder
}

describe('a cluster whose first port is taken', () => {
  const programs = scratch(afterAll)
  const progress = []
  let cluster, admin

  beforeAll(async () => {
    // Sends the first start to a port that is in use, as if someone had just taken it.
    const taken = new URL(parse(readFileSync(inject('kubeconfig'), 'utf8')).clusters[0].cluster.server).port
    const script = `#!/bin/sh\n[ -e tried ] || { : >tried; set -- "$@" --secure-port=${taken}; }\nexec "$REAL" "$@"\n`
    writeFileSync(join(programs, 'kube-apiserver'), script, { mode: 0o755 })
    vi.stubEnv('REAL', installed('kube-apiserver')).stubEnv('KUBEBUILDER_ASSETS', programs)
    cluster = await startCluster({ onProgress: (line) => progress.push(line) })
    vi.unstubAllEnvs()
    admin = createClient({ kubeconfig: cluster.kubeconfig })
  })
  afterAll(() => cluster?.stop())

  test('starts on another, privately', () => {
    expect(readFileSync(join(cluster.directory, 'kube-apiserver.log'), 'utf8')).toContain(
      'address already in use',
    )
    expect(cluster.server).toMatch(/^https:\/\/127\.0\.0\.1:\d+$/)
    expect(statSync(cluster.directory).mode & 0o777).toBe(0o700)
    expect(progress).toEqual(['Starting a private cluster…'])
  })

  test.each([
    [
      { user: 'reader', groups: ['readers'] },
      { kind: 'Group', name: 'readers' },
    ],
    [{ serviceAccount: 'robot' }, { kind: 'ServiceAccount', name: 'robot' }],
  ])('gives %o only what RBAC grants', async (identity, subject) => {
    await cluster.kubeconfigFor(identity)
    const client = wire(await cluster.kubeconfigFor(identity))
    const list = async () => (await client.send('GET', '/api/v1/namespaces/default/configmaps')).code
    expect(await list()).toBe(403)
    const metadata = { name: subject.name }
    await admin.create(Role, {
      metadata,
      rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list'] }],
    })
    await admin.create(RoleBinding, { metadata, roleRef: { kind: 'Role', ...metadata }, subjects: [subject] })
    await expect.poll(list).toBe(200)
  })

  test('counts and collects a new kind once its controller manager has restarted', async () => {
    const { send } = wire(cluster.kubeconfig)
    const things = '/apis/example.com/v1/namespaces/default/things'
    const quotas = '/api/v1/namespaces/default/resourcequotas'
    await send('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
      metadata: { name: 'things.example.com' },
      spec: {
        group: 'example.com',
        scope: 'Namespaced',
        names: { kind: 'Thing', plural: 'things' },
        versions: [
          { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } },
        ],
      },
    })
    await expect.poll(async () => (await send('GET', '/apis/example.com/v1')).code).toBe(200)
    await cluster.restartControllerManager()

    const type = { apiVersion: 'example.com/v1', kind: 'Thing' }
    const { uid } = (await send('POST', things, { ...type, metadata: { name: 'owner' } })).body.metadata
    await admin.create(ConfigMap, {
      metadata: { name: 'child', ownerReferences: [{ ...type, name: 'owner', uid }] },
    })
    await send('POST', quotas, { metadata: { name: 'q' }, spec: { hard: { 'count/things.example.com': 5 } } })
    await expect
      .poll(async () => (await send('GET', `${quotas}/q`)).body.status.used)
      .toEqual({ 'count/things.example.com': '1' })
    await send('DELETE', `${things}/owner`)
    await expect.poll(() => admin.get(ConfigMap, 'child')).toBeUndefined()
  })

  test('keeps its objects while the API server is away', async () => {
    const kept = await admin.create(ConfigMap, { metadata: { name: 'kept' } })
    await cluster.stopApiServer()
    await expect(admin.get(ConfigMap, 'kept')).rejects.toMatchObject({ reason: 'Unreachable' })
    await cluster.startApiServer()
    expect(await admin.get(ConfigMap, 'kept')).toEqual(kept)
  })

  test('is gone once stopped', async () => {
    expect(traces(cluster.directory).processes.sort()).toEqual(['etcd', 'kube-apiserver', 'kube-controller'])
    await cluster.stop()
    expect(traces(cluster.directory)).toEqual(noTraces)
    await expect(cluster.startApiServer()).rejects.toThrow('has been stopped')
  })
})

test('a program that cannot start is quoted, and nothing is left', async () => {
  const folder = scratch()
  vi.stubEnv('TMPDIR', folder)
  onTestFinished(() => vi.unstubAllEnvs())
  const started = startCluster({ apiServerFlags: ['--no-such-flag'], onProgress() {} })
  await expect(started).rejects.toThrow(
    /kube-apiserver stopped while starting.*unknown flag: --no-such-flag/s,
  )
  expect(readdirSync(folder)).toEqual([])
  await expect(startCluster({ nodes: true })).rejects.toThrow('no option "nodes"')
})

test('a user who is not root gets a cluster, which goes when the caller exits', async () => {
  const isRoot = process.getuid() === 0
  // Neither the checkout nor root's cache need be open to other users.
  const root = scratch()
  for (const path of ['src', 'assets', 'package.json', 'test/testing/caller.js'])
    cpSync(path, join(root, path), { recursive: true })
  symlinkSync(realpathSync('node_modules'), join(root, 'node_modules'))
  for (const name of controlPlanePrograms) cpSync(realpathSync(installed(name)), join(root, 'bin', name))
  const env = { ...process.env, KUBEBUILDER_ASSETS: join(root, 'bin') }

  const { child, directory, kubeconfig, whyNoNode } = await startCaller(
    { uid: isRoot && 65534 },
    { root, env },
  )
  expect(statSync(directory).uid).not.toBe(0)
  expect(whyNoNode).toMatch(/A node needs (root|Linux)/)
  expect((await wire(kubeconfig).send('GET', '/readyz')).code).toBe(200)
  child.stdin.end()
  expect(await once(child, 'exit')).toEqual([0, null])
  await expect.poll(() => traces(directory)).toEqual(noTraces)
})

test.each(['SIGINT', 'SIGKILL'])(
  'a cluster goes when its caller gets %s in the middle of starting it',
  async (signal) => {
    const folder = scratch()
    const env = { ...process.env, TMPDIR: folder }
    const child = spawn(process.execPath, ['test/testing/caller.js', '{}'], { detached: true, env })
    onTestFinished(() => void child.kill('SIGKILL'))
    await expect.poll(() => readdirSync(folder)).toHaveLength(1)
    const directory = join(folder, readdirSync(folder)[0])
    await expect.poll(() => traces(directory).processes).toContain('kube-apiserver')
    process.kill(-child.pid, signal)
    await expect.poll(() => traces(directory)).toEqual(noTraces)
  },
)
