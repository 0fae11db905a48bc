import { ManualClock } from 'evenkeel/observe'
import { startResctrlAgent } from 'evenkeel/resctrl'
import { describe, expect, onTestFinished, test } from 'vitest'
import { container, FakeKernel, groupOf, pod, recordingLog, root } from './support/fake-kernel.js'
import { fakeRuntime, wireContainer, wirePod } from './support/fake-runtime.js'
import { get, sample } from './support/scrape.js'

function fakeNode() {
  const kernel = new FakeKernel()
  kernel.files.set('/cgroup/cgroup.controllers', '').set(`${root}/info/L3_MON/num_rmids`, '4\n')
  kernel.folders.add('/cgroup/kubepods')
  return kernel
}

function addCgroup(kernel: FakeKernel, uid: string, id: string, threads: string) {
  kernel.folders.add(`/cgroup/kubepods/${uid}`).add(`/cgroup/${id}`)
  kernel.files.set(`/cgroup/${id}/cgroup.threads`, threads)
}

async function start(kernel: FakeKernel, uids: string[]) {
  const runtime = await fakeRuntime()
  const clock = new ManualClock()
  const { log, warnings } = recordingLog()
  const agent = await startResctrlAgent({
    nriSocket: runtime.path,
    resctrlRoot: root,
    cgroupRoot: '/cgroup',
    metricsBindAddress: '127.0.0.1:0',
    healthProbeBindAddress: '127.0.0.1:0',
    fileSystem: kernel,
    clock,
    log,
  })
  onTestFinished(agent.stop)
  const probe = (path: string) => get(agent.healthProbePort, path)
  const metric = async (name: string, label?: string) =>
    sample((await get(agent.metricsPort, '/metrics')).body, name, label)
  const peer = await runtime.accept()
  expect((await probe('/readyz')).status).toBe(503)
  uids.forEach((uid, index) => addCgroup(kernel, uid, `c-${uid}`, `${index + 1}\n`))
  await peer.handshake(
    uids.map((uid) => pod(uid)),
    uids.map((uid) => container(`c-${uid}`, uid)),
  )
  return { agent, peer, clock, warnings, probe, metric }
}

function setCounter(kernel: FakeKernel, group: string, event: string, ...domains: (number | string)[]) {
  domains.forEach((value, id) => kernel.files.set(`${group}/mon_data/mon_L3_0${id}/${event}`, `${value}\n`))
}

describe('retry schedule', () => {
  test('a waiting pod is retried every 10 s, with one warning', async () => {
    const kernel = Object.assign(fakeNode(), { rmids: 0 })
    const { clock, warnings, metric } = await start(kernel, ['a', 'b'])
    await clock.advance('60s')
    kernel.calls = []
    await clock.advance('30s')
    expect(kernel.count('mkdir')).toBe(3)
    expect(warnings.filter((line) => line.includes('RMID'))).toHaveLength(2)
    expect(await metric('pods_waiting')).toBe(2)
    kernel.rmids = 2
    await clock.advance('10s')
    expect(await metric('pods_waiting')).toBe(0)
  })

  test('also after an error that is no lack of RMIDs', async () => {
    const kernel = fakeNode()
    kernel.faults.set(`mkdir ${groupOf('a')}`, 'EIO')
    const { clock, metric } = await start(kernel, ['a'])
    await clock.advance('30s')
    expect(await metric('pods_waiting')).toBe(1)
    kernel.faults.clear()
    await clock.advance('10s')
    expect(await metric('pods_waiting')).toBe(0)
  })

  test('and soon after a group is freed, for as long as limbo lasts', async () => {
    const kernel = Object.assign(fakeNode(), { rmids: 1, useLimbo: true })
    const { peer, clock, metric } = await start(kernel, ['a', 'b'])
    await clock.advance('60s')
    await peer.call('RemovePodSandbox', { 1: wirePod(pod('a')) })
    await clock.advance('1s')
    expect(await metric('pod_info', 'Failed')).toBe(1)
    kernel.limbo = 0
    await clock.advance('3s')
    expect(kernel.threadsIn(groupOf('b'))).toEqual([2])
    expect(await metric('pod_reconciled_containers', 'b')).toBe(1)
    await clock.advance('5s')
    expect(clock.pending('retry')).toEqual([])
  })

  test('a vanished pod is removed, and a process from exec is moved within a minute', async () => {
    const kernel = fakeNode()
    const { clock, metric } = await start(kernel, ['a', 'b'])
    kernel.folders.delete('/cgroup/kubepods/a')
    kernel.folders.delete('/cgroup/c-a')
    addCgroup(kernel, 'b', 'c-b', '2\n9\n')
    await clock.advance('10s')
    expect(kernel.groups()).toEqual([groupOf('b')])
    expect(await metric('pod_info', 'a')).toBeUndefined()
    await clock.advance('50s')
    expect(kernel.threadsIn(groupOf('b'))).toEqual([2, 9])
  })

  test('stopping leaves the groups and no timer, and the next agent carries on', async () => {
    const kernel = fakeNode()
    const first = await start(kernel, ['a'])
    setCounter(kernel, groupOf('a'), 'mbm_total_bytes', 500)
    await first.agent.stop()
    await expect.poll(() => first.clock.pending()).toEqual([])
    const second = await start(kernel, ['a'])
    expect(await second.metric('memory_bandwidth_bytes_total', 'a')).toBe(500)
    expect(kernel.count('rmdir')).toBe(0)
  })
})

describe('metrics', () => {
  test('three of four domains read Unavailable, and the fourth is reported (cadvisor#3928)', async () => {
    const kernel = fakeNode()
    const { metric } = await start(kernel, ['a', 'b'])
    setCounter(kernel, groupOf('a'), 'llc_occupancy', 'Unavailable', 'Unavailable', 4096, 'Unavailable')
    setCounter(kernel, groupOf('b'), 'llc_occupancy', 'Unavailable')
    expect(await metric('llc_occupancy_bytes', 'name-a')).toBe(4096)
    expect(await metric('llc_occupancy_bytes', 'name-b')).toBeUndefined()
    expect(await metric('pod_info', 'name-b')).toBe(1)
  })

  test('bandwidth never falls when a domain drops out or resets', async () => {
    const kernel = fakeNode()
    const { metric } = await start(kernel, ['a'])
    const totals = []
    for (const domains of [
      [100, 1000],
      [110, 'Unavailable'],
      [120, 1005],
      [130, 2],
    ]) {
      setCounter(kernel, groupOf('a'), 'mbm_local_bytes', ...domains)
      totals.push(await metric('memory_bandwidth_local_bytes_total', 'a'))
    }
    expect(totals).toEqual([1100, 1110, 1125, 1137])
  })

  test('a container restart costs no mkdir or rmdir, and the counters go on (nri-plugins#693)', async () => {
    const kernel = fakeNode()
    const { peer, metric } = await start(kernel, ['a'])
    setCounter(kernel, groupOf('a'), 'mbm_total_bytes', 100)
    expect(await metric('memory_bandwidth_bytes_total', 'a')).toBe(100)
    await peer.call('RemoveContainer', { 2: wireContainer(container('c-a', 'a')) })
    addCgroup(kernel, 'a', 'again', '9\n')
    await peer.call('StartContainer', { 1: wirePod(pod('a')), 2: wireContainer(container('again', 'a')) })
    setCounter(kernel, groupOf('a'), 'mbm_total_bytes', 150)
    expect(await metric('memory_bandwidth_bytes_total', 'a')).toBe(150)
    expect([kernel.count('mkdir'), kernel.count('rmdir'), kernel.placed.get(9)]).toEqual([1, 0, groupOf('a')])
  })

  test("RMIDs count other programs' groups, and one unreadable pod affects no other", async () => {
    const kernel = fakeNode()
    kernel.folders.add(`${root}/mon_groups/other`)
    kernel.addControlGroup('gold')
    const { metric } = await start(kernel, ['a', 'b'])
    kernel.faults.set(`list ${groupOf('a')}/mon_data`, 'EIO')
    setCounter(kernel, groupOf('b'), 'llc_occupancy', 1, 2)
    const names = [
      'rmids_used',
      'rmids_limit',
      'dropped_events_total',
      'nri_connected',
      'llc_occupancy_bytes',
    ]
    expect(await Promise.all(names.map((name) => metric(name)))).toEqual([4, 3, 0, 1, 3])
  })
})

describe('probes', () => {
  test('a node with no pod is ready, until the runtime goes', async () => {
    const { peer, probe, metric } = await start(fakeNode(), [])
    expect((await probe('/readyz')).status).toBe(200)
    peer.socket.destroy()
    await expect.poll(() => metric('nri_connected')).toBe(0)
    expect([(await probe('/readyz')).status, (await probe('/healthz')).status]).toEqual([503, 200])
  })

  test('an unmounted resctrl is not ready, and is filled again when it returns', async () => {
    const kernel = fakeNode()
    const { clock, probe, metric } = await start(kernel, ['a'])
    kernel.drop(groupOf('a'))
    kernel.folders.delete(`${root}/mon_groups`)
    await clock.advance('10s')
    expect((await probe('/readyz')).body).toContain('resctrl is not mounted')
    expect(await metric('rmids_used')).toBeUndefined()
    await kernel.mountResctrl(root)
    await clock.advance('10s')
    expect([(await probe('/readyz')).status, kernel.threadsIn(groupOf('a'))]).toEqual([200, [1]])
  })

  test('hidden threads are not ready, for as long as they are hidden', async () => {
    const kernel = fakeNode()
    const { peer, clock, probe } = await start(kernel, [])
    addCgroup(kernel, 'a', 'c', '0\n')
    await peer.call('StartContainer', { 1: wirePod(pod('a')), 2: wireContainer(container('c', 'a')) })
    await clock.advance('60s')
    expect(await probe('/readyz')).toEqual({ status: 503, body: expect.stringContaining('hostPID: true') })
    addCgroup(kernel, 'a', 'c', '7\n')
    await clock.advance('20s')
    expect((await probe('/readyz')).status).toBe(200)
  })

  test('a pass that hangs is unhealthy', async () => {
    const kernel = fakeNode()
    const { clock, probe } = await start(kernel, [])
    kernel.hold(`list ${root}`)
    await clock.advance('3m')
    expect((await probe('/healthz')).status).toBe(503)
  })
})
