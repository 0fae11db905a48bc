import { randomUUID } from 'node:crypto'
import { createServer } from 'node:net'
import { createManager, defineController, defineResource, rulesFor } from 'evenkeel'
import { ClusterRole, ClusterRoleBinding, ConfigMap } from 'evenkeel/kinds'
import { Counter, ManualClock, systemClock } from 'evenkeel/observe'
import { installCrds, startCluster, type Cluster } from 'evenkeel/testing'
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest'
import { listenOnFreePort } from '../../../src/testing/ports.js'
import { emptyFinalizer, gate, metric, publish, range, Widget, widgetScene } from '../support.js'

async function freeAddress() {
  const server = createServer()
  const port = await listenOnFreePort(server)
  await new Promise((resolve) => server.close(resolve))
  return `127.0.0.1:${port}`
}

test('it is live at once, ready when its caches are warm, and serves the metrics that dashboards use', async () => {
  const t = await widgetScene()
  const [metricsAddress, healthProbeAddress] = [await freeAddress(), await freeAddress()]
  const probe = async (path: string) => (await fetch(`http://${healthProbeAddress}${path}`)).status
  const own = new Counter({ name: 'widgets_made_total', help: 'Widgets made.', registers: [] })
  const listing = t.proxy.hold({ verb: 'watch' })
  const starting = t.run(
    { metrics: [own], reconcile: () => void own.inc() },
    { metricsAddress, healthProbeAddress },
  )
  await listing.reached
  expect([await probe('/healthz'), await probe('/readyz')]).toEqual([200, 503])
  listing.remove()
  await starting
  expect(await probe('/readyz')).toBe(200)

  await t.add().then(() => t.is('Ready'))
  await t.quiet()
  const lines = (await (await fetch(`http://${metricsAddress}/metrics`)).text()).split('\n')
  expect(lines).toEqual(
    expect.arrayContaining([
      'controller_runtime_reconcile_total{controller="widget",result="success"} 1',
      'controller_runtime_reconcile_errors_total{controller="widget"} 0',
      'controller_runtime_reconcile_time_seconds_count{controller="widget"} 1',
      'controller_runtime_max_concurrent_reconciles{controller="widget"} 16',
      'controller_runtime_active_workers{controller="widget"} 0',
      'workqueue_adds_total{controller="widget",name="widget"} 1',
      'workqueue_depth{controller="widget",name="widget",priority="0"} 0',
      expect.stringMatching(/^rest_client_requests_total\{code="200",method="PATCH",host=".*"\} 1$/),
      'widgets_made_total 1',
    ]),
  )
})

describe('shutdown', () => {
  test('it lets a reconcile finish and record its result, and starts no other', async () => {
    const t = await widgetScene()
    const slow = gate()
    await Promise.all([t.add(), t.add('b')])
    const manager = await t.run({
      concurrency: 1,
      reconcile: async (widget, ctx) => (await slow.pass(), publish(widget, ctx)),
    })
    await slow.reached
    const stopping = manager.stop()
    slow.open()
    await stopping
    expect(t.seen).toHaveLength(1)
    expect((await t.standing(Widget, t.seen[0]!.metadata.name))?.state).toBe('Ready')
  })

  test('a reconcile that is aborted by it is not charged', async () => {
    const t = await widgetScene()
    const aborted = (_: Widget, { signal }) =>
      new Promise<void>((_, reject) => signal.addEventListener('abort', () => reject(new Error('aborted'))))
    const manager = await t.run({ reconcile: aborted })
    await t.add()
    await expect.poll(() => t.seen).toHaveLength(1)
    await manager.stop()
    expect(t.writes()).toEqual([])
  })

  test('it does not wait past its limit for one that never ends', async () => {
    const t = await widgetScene()
    const manager = await t.run({ reconcile: () => new Promise(() => {}) }, { shutdownTimeout: 0 })
    await t.add()
    await expect.poll(() => t.seen).toHaveLength(1)
    await manager.stop()
    expect(t.logs.at(-1)).toMatchObject({ level: 'warn', running: 1 })
  })
})

test('while the server is away, one probe and one watch a kind back off, and no object is charged', async () => {
  const t = await widgetScene()
  const connectionClock = new ManualClock()
  const slow = gate()
  const manager = await t.run(
    { reconcile: async (widget, ctx) => (await slow.pass(), publish(widget, ctx)) },
    { connectionClock },
  )
  await Promise.all(range(20).map((name) => t.add(name)))
  await expect.poll(() => manager.activity().queued).toBe(4)
  await t.proxy.goOffline()
  t.skipRetryWaits()
  slow.open()
  await expect.poll(() => metric(manager, 'evenkeel_paused')).toBe(1)

  const failed = () => metric(manager, 'rest_client_requests_total', { code: '<error>' })
  const allWaiting = () => expect.poll(() => connectionClock.pending('retry').length, { interval: 5 }).toBe(3)
  await allWaiting()
  await expect.poll(() => manager.activity().running).toBe(0)
  const before = await failed()
  while (connectionClock.monotonic() < 60_000) {
    await connectionClock.advance(connectionClock.pending('retry')[0]!)
    await allWaiting()
  }
  // A probe every 2.5 to 5 s and two watches every 5 to 10 s, after a few quicker tries.
  expect((await failed()) - before).toBeLessThan(65)

  await t.proxy.goOnline()
  t.proxy.clearRequests()
  connectionClock.skip('retry')
  for (const name of range(20)) await t.is('Ready', name)
  expect(
    t.proxy
      .requests({ verb: 'watch' })
      .map(({ resource }) => resource)
      .sort(),
  ).toEqual(['configmaps', 'widgets'])
  expect(
    t.proxy.requests({ subresource: 'status' }).filter(({ body }) => body.status.retryCount > 0),
  ).toEqual([])
})

// A flag needs the real server.
describe.skipIf(inject('inMemory'))('on a server of its own, with no streaming lists', () => {
  let cluster: Cluster
  beforeAll(async () => {
    cluster = await startCluster({ apiServerFlags: ['--feature-gates=WatchList=false'], onProgress() {} })
    await installCrds(cluster, [Widget])
  })
  afterAll(() => cluster.stop())

  async function userWith(rules: object[]) {
    const t = await widgetScene(cluster)
    const name = `user-${randomUUID()}`
    await t.client.create(ClusterRole, { metadata: { name }, rules })
    const roleRef = { apiGroup: ClusterRole.group, kind: 'ClusterRole', name }
    await t.client.create(ClusterRoleBinding, {
      metadata: { name },
      roleRef,
      subjects: [{ kind: 'User', name }],
    })
    return { ...t, kubeconfig: await cluster.kubeconfigFor({ user: name }) }
  }
  const usual = defineController(Widget, { owns: [ConfigMap], finalizer: emptyFinalizer, reconcile: publish })

  test('the derived rules are enough for a whole life', async () => {
    const t = await userWith(rulesFor([usual]))
    await t.add()
    await t.start(usual, { kubeconfig: t.kubeconfig })
    await t.is('Ready')
    await t.client.delete(Widget, 'a')
    await t.untilGone(Widget, 'a')
    expect(t.logs.filter(({ level }) => level === 'warn' || level === 'error')).toEqual([])
  })

  test('missing permissions are all named in one message', async () => {
    const t = await userWith(rulesFor([usual]).filter(({ apiGroups }) => apiGroups?.[0] !== ''))
    await expect(t.start(usual, { kubeconfig: t.kubeconfig, namespaces: [] })).rejects.toThrow(
      'RBAC forbids these, which the controllers need: create, delete, get, list, patch, watch on configmaps; list, watch on resourcequotas. "evenkeel rbac MODULE" prints the roles to apply. Give it the same flags.',
    )
  })

  test('a missing CRD names the command that installs it', async () => {
    const Missing = defineResource({ group: 'example.com', version: 'v1', kind: 'Missing' })
    const manager = createManager({
      controllers: [defineController(Missing, { reconcile() {} })],
      kubeconfig: cluster.kubeconfig,
    })
    await expect(manager.start()).rejects.toThrow(/does not serve missings.example.com.*evenkeel crds MODULE/)
  })

  test('work that waits for a killed API server goes on under RBAC, and none of it fails', async () => {
    const t = await userWith(rulesFor([usual]))
    const slow = gate()
    // Quick probes are sure to meet the new server before it has loaded its permissions.
    const connectionClock = {
      ...systemClock,
      after: (ms, callback, purpose) => systemClock.after(purpose === 'retry' ? 20 : ms, callback),
    }
    const manager = await t.run(
      { retry: { delays: [] }, reconcile: async (widget, ctx) => (await slow.pass(), publish(widget, ctx)) },
      { kubeconfig: t.kubeconfig, connectionClock },
    )
    t.skipRetryWaits()
    await Promise.all(range(40).map((name) => t.add(name)))
    await cluster.stopApiServer()
    slow.open()
    await expect.poll(() => metric(manager, 'evenkeel_paused')).toBe(1)
    await cluster.startApiServer()
    await expect
      .poll(() => manager.inspect().map(({ standing }) => standing?.state))
      .toEqual(range(40).map(() => 'Ready'))
    expect(await metric(manager, 'controller_runtime_reconcile_errors_total')).toBe(0)
  })
})
