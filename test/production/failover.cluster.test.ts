// Real processes under real signals. These tests check order; bench/production/failover.js measures time.
import { spawn } from 'node:child_process'
import { expect, onTestFinished, test } from 'vitest'
import { ConfigMap, Lease } from 'evenkeel/kinds'
import { installCrds, startFaultProxy } from 'evenkeel/testing'
import { installed } from '../../src/testing/programs/find.js'
import { expectNoRefusals, leastPrivilege } from '../support/least-privilege.js'
import { startScene } from '../support/scene.js'
import errands, { Errand } from './support/errands.js'
import { startReplica } from './support/replica.js'

const leaseName = 'evenkeel-errand'
const timing = (lease: string, deadline: string, retry: string) => [
  `--leader-elect-lease-duration=${lease}`,
  `--leader-elect-renew-deadline=${deadline}`,
  `--leader-elect-retry-period=${retry}`,
]
const shortLease = timing('6s', '5s', '500ms')

/** A leader and a standby, each behind its own proxy, and an errand that the leader has done. */
async function startPair(flags: string[]) {
  const scene = await startScene()
  const { kubeconfig, namespace, client } = scene
  await installCrds({ kubeconfig }, [Errand])

  async function join(name: string) {
    const proxy = await startFaultProxy({ kubeconfig, namespace })
    expectNoRefusals(proxy)
    const manager = { controllers: [errands], namespaces: [namespace], leaderElection: true }
    const options = {
      kubeconfig: await leastPrivilege({ ...manager, kubeconfig, through: proxy.kubeconfig }),
      flags: [...flags, `--watch-namespace=${namespace}`],
    }
    const replica = startReplica(name, options)
    onTestFinished(() => (replica.signal('SIGKILL'), proxy.stop()))
    await replica.says('Waiting for the lease')
    const writes = () =>
      proxy.requests({ verb: 'write' }).filter(({ resource }) => resource !== 'selfsubjectaccessreviews')
    return { ...replica, proxy, writes }
  }

  /** Returns the name of the replica that did it. */
  async function runErrand(name: string) {
    await client.create(Errand, { metadata: { name }, spec: { note: name } })
    await scene.until(Errand, name, 'Ready')
    return (await client.get(Errand, name)).status.doneBy
  }

  /** Keeps the leader in the middle of a reconcile that writes without pause. */
  async function makeRestless() {
    await client.create(Errand, { metadata: { name: 'restless' }, spec: { note: '', restless: true } })
    await expect.poll(writer).toBe('old')
  }

  const writer = async () => (await client.get(ConfigMap, 'restless'))?.data?.writer
  const old = await join('old')
  await old.says('Became the leader')
  const heir = await join('heir')
  expect(await runErrand('first')).toBe('old')
  expect(heir.writes()).toEqual([])
  return { ...scene, old, heir, runErrand, makeRestless, writer }
}

test('after SIGTERM the standby lists again and works, without waiting for the lease or its next look', async () => {
  const { client, old, heir, runErrand } = await startPair(timing('1h', '50m', '30m'))
  heir.proxy.clearRequests()
  old.signal('SIGTERM')
  expect(await old.exited).toBe(0)
  expect(await runErrand('second')).toBe('heir')

  expect(old.writes().at(-1)).toMatchObject({ resource: 'leases', body: { spec: { holderIdentity: '' } } })
  expect(heir.proxy.count({ verb: ['list', 'watch'], resource: ['errands', 'configmaps', 'pods'] })).toBe(3)
  // No flag names the Lease's namespace: it is the kubeconfig's.
  expect((await client.get(Lease, leaseName)).spec.leaseTransitions).toBe(1)
})

test('a leader whose reconcile outlives the shutdown keeps the lease', async () => {
  const { client, old, heir, makeRestless } = await startPair([
    ...timing('1h', '50m', '30m'),
    '--shutdown-timeout=100ms',
  ])
  await makeRestless()
  const before = await client.get(Lease, leaseName)
  old.signal('SIGTERM')
  await old.exited
  expect([await client.get(Lease, leaseName), heir.writes()]).toEqual([before, []])
})

test('after SIGKILL the standby takes over, and not before the lease has run out', async () => {
  const { client, old, runErrand } = await startPair(shortLease)
  old.signal('SIGKILL')
  expect(await runErrand('second')).toBe('heir')

  const renewals = old.proxy.requests({ verb: 'write', resource: 'leases' })
  const { renewTime } = renewals.findLast(({ serverCode }) => serverCode < 300).body.spec
  const { acquireTime } = (await client.get(Lease, leaseName)).spec
  expect(Date.parse(acquireTime) - Date.parse(renewTime)).toBeGreaterThanOrEqual(6000)
})

test('after SIGSTOP the standby takes over, and after SIGCONT the old leader starts no write', async () => {
  const { old, makeRestless, writer } = await startPair(shortLease)
  await makeRestless()
  // The freeze comes while a write waits for its reply, so the thaw goes straight on to the next write.
  const { reached } = old.proxy.inject(
    { verb: 'patch', name: 'restless' },
    (_, forward) => (old.signal('SIGSTOP'), forward()),
    { times: 1 },
  )
  await reached
  await expect.poll(writer).toBe('heir')

  old.proxy.clearRequests()
  old.signal('SIGCONT')
  expect(await old.exited).toBe(2)
  expect(old.writes().filter(({ resource }) => resource !== 'leases')).toEqual([])
  expect(old.hasSaid('The reconcile was aborted')).toBe(true)
  expect(old.lines.at(-1)).toContain(`Lost the lease ${leaseName}`)
})

test('a leader that cannot renew stops writing before the standby starts', async () => {
  const { client, namespace, old, makeRestless } = await startPair(shortLease)
  await makeRestless()
  const writers: string[] = []
  for await (const event of client.watch(ConfigMap, { namespace, fieldSelector: 'metadata.name=restless' })) {
    if (event.type === 'SYNCED') old.proxy.hold({ resource: 'leases' })
    if (event.type === 'MODIFIED') writers.push(event.object.data.writer)
    if (writers.filter((name) => name === 'heir').length === 10) break
  }
  expect(writers.join(' ')).toMatch(/^(old )+(heir ?)+$/)
  expect(await old.exited).toBe(2)
})

test("it takes turns with client-go's own election, as kube-controller-manager runs it", async () => {
  const { client, kubeconfig, namespace } = await startScene()
  await installCrds({ kubeconfig }, [Errand])
  const record = async () => (await client.get(Lease, leaseName))?.spec
  const startGo = () => {
    const flags = [
      ...[`--kubeconfig=${kubeconfig}`, '--secure-port=0', '--controllers=token-cleaner-controller'],
      ...[`--leader-elect-resource-name=${leaseName}`, `--leader-elect-resource-namespace=${namespace}`],
    ]
    const child = spawn(installed('kube-controller-manager'), [...flags, ...shortLease, '--v=4'])
    const go = { said: '', kill: () => void child.kill('SIGKILL') }
    child.stderr.on('data', (text) => (go.said += text))
    onTestFinished(go.kill)
    return go
  }

  const first = startGo()
  await expect.poll(record).toMatchObject({ leaseTransitions: 0 })
  const flags = [...shortLease, `--leader-election-namespace=${namespace}`, `--watch-namespace=${namespace}`]
  const ours = startReplica('ours', { kubeconfig, flags })
  onTestFinished(() => ours.signal('SIGKILL'))
  await ours.says('Waiting for the lease')
  const { renewTime } = await record()
  await expect.poll(async () => (await record()).renewTime).not.toBe(renewTime)
  expect(ours.hasSaid('Became the leader')).toBe(false)
  first.kill()
  await ours.says('Became the leader')

  const { holderIdentity } = await record()
  const second = startGo()
  await expect.poll(() => second.said).toContain(`${holderIdentity} and has not yet expired`)
  ours.signal('SIGTERM')
  await expect.poll(record).toMatchObject({ leaseTransitions: 2, leaseDurationSeconds: 6 })
})
