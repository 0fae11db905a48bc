import { execFile } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { startCluster, whyNoNode } from 'evenkeel/testing'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { lacks } from '../support/requires.js'
import { runAgent } from './support/agent-process.js'
import { fuseProblem, mountStandIn, programs } from './support/peers.js'

// The tests are the steps of one story, on a node that has RMIDs for two pods.
describe.skipIf(lacks(whyNoNode() ?? fuseProblem()))('the agent on a real node', () => {
  let cluster, node, paths, standIn, agent
  const pods = {}
  const patiently = { timeout: 120_000, interval: 200 }
  const startAgent = (launch = node.spawn) => runAgent(paths, { RESCTRL_RETRY_INTERVAL: '1s' }, launch)

  beforeAll(async () => {
    cluster = await startCluster({ node: true, onProgress() {} })
    node = cluster.node
    // Inside the node, /sys/fs/cgroup holds the node's own cgroups.
    paths = {
      socket: node.nriSocket,
      resctrlRoot: join(cluster.directory, 'resctrl'),
      cgroupRoot: '/sys/fs/cgroup',
    }
    standIn = await mountStandIn(paths.resctrlRoot, ['-rmids=3', '-limbo=3s'], node.spawn)
    agent = await startAgent()
  })
  afterAll(async () => {
    await agent?.stop('SIGKILL')
    await standIn?.stop()
    await cluster?.stop()
  })

  const kubectl = async (...args: string[]) =>
    (await promisify(execFile)(cluster.programs.kubectl, [`--kubeconfig=${cluster.kubeconfig}`, ...args]))
      .stdout

  /** Each pod runs three processes. One is a Go program, for its threads. */
  async function runPods(...names: string[]) {
    const command = ['sh', '-c', 'sleep 3600 | /programs/nri-runtime /tmp; exit 1']
    const volumeMounts = [{ name: 'programs', mountPath: '/programs', readOnly: true }]
    const spec = {
      terminationGracePeriodSeconds: 1,
      containers: [{ name: 'main', image: node.busyboxImage, command, volumeMounts }],
      volumes: [{ name: 'programs', hostPath: { path: programs } }],
    }
    const items = names.map((name) => ({ apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec }))
    const file = join(cluster.directory, 'pods.json')
    writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }))
    await kubectl('create', '-f', file)
    await kubectl('wait', '--for=condition=Ready', '--timeout=120s', '-f', file)
    for (const pod of JSON.parse(await kubectl('get', 'pods', '-o=json')).items) pods[pod.metadata.name] = pod
  }

  const groupName = (name: string) => `pod_${pods[name].metadata.uid}`
  const ids = (text: string) => [...new Set(text.trim().split('\n'))].sort()
  const groups = async () => ids(await node.exec('ls', [join(paths.resctrlRoot, 'mon_groups')]))
  const podsIn = async (state: string) =>
    [...(await agent.metrics()).matchAll(/pod="(\w+)".*group_state="(\w+)"/g)]
      .flatMap(([, name, found]) => (found === state ? name : []))
      .sort()

  async function expectMonitored(name: string) {
    await expect.poll(() => agent.metric('pod_reconciled_containers', name), patiently).toBe(1)
    const id = pods[name].status.containerStatuses[0].containerID.replace('containerd://', '')
    const v1OrV2 = ['(', '-path', `*/${id}/tasks`, '-o', '-path', `*/${id}/cgroup.threads`, ')']
    const search = ['/sys/fs/cgroup/', ...v1OrV2, '-exec', 'cat', '{}', '+']
    const tasks = join(paths.resctrlRoot, 'mon_groups', groupName(name), 'tasks')
    const compare = async () => {
      const threads = ids(await node.exec('find', search))
      expect(threads.length).toBeGreaterThan(3)
      expect(ids(await node.exec('cat', [tasks]))).toEqual(threads)
      return true
    }
    await expect.poll(compare, patiently).toBe(true)
    expect(await agent.metric('llc_occupancy_bytes', name)).toBeGreaterThan(0)
  }

  test('pods beyond the RMIDs run, and show Failed', async () => {
    await expect.poll(agent.readiness).toBe('ok')
    await runPods('a', 'b')
    await runPods('c', 'd')
    await expectMonitored('a')
    await expectMonitored('b')
    expect(await podsIn('Failed')).toEqual(['c', 'd'])
    expect([await agent.metric('pods_waiting'), await agent.metric('rmids_used')]).toEqual([2, 2])
    expect(standIn.operations).toContain(`mkdir ${groupName('c')} ENOSPC`)
  })

  test('a killed agent carries on with the same groups and counters', async () => {
    const before = await agent.metric('memory_bandwidth_bytes_total', 'a')
    await agent.stop('SIGKILL')
    agent = await startAgent()
    await expect.poll(() => podsIn('Failed')).toEqual(['c', 'd'])
    await expectMonitored('a')
    expect(await agent.metric('memory_bandwidth_bytes_total', 'a')).toBeGreaterThan(before)
    expect(standIn.operations.filter((line) => line.endsWith('ok'))).toHaveLength(2)
  })

  test('when a pod is deleted, a waiting pod gets its RMID after limbo, and all its threads', async () => {
    await kubectl('delete', 'pod', 'a', '--wait=false')
    await expect.poll(() => agent.metric('pods_waiting'), patiently).toBe(1)
    const [, heir] = await podsIn('Exists')
    await expectMonitored(heir)
    expect(standIn.operations).toContain(`mkdir ${groupName(heir)} EBUSY`)
    expect(await groups()).toEqual(['b', heir].map(groupName).sort())
  })

  test('after containerd restarts, removals are still noticed and new pods still seen', async () => {
    await node.stopContainerd()
    await expect.poll(() => agent.metric('nri_connected')).toBe(0)
    await node.startContainerd()
    await expect.poll(agent.readiness, patiently).toBe('ok')
    await runPods('e')
    await kubectl('delete', 'pod', 'b', '--wait=false')
    await expect.poll(() => podsIn('Exists'), patiently).toEqual(['c', 'd'])
    await expectMonitored('c')
    await expectMonitored('d')
    expect(await podsIn('Failed')).toEqual(['e'])
    expect(await groups()).toEqual(['c', 'd'].map(groupName).sort())
  })

  test("the operator chooses by namespace and label, and the API server's priority decides among those that wait", async () => {
    await kubectl('create', 'priorityclass', 'urgent', '--value=1000')
    await kubectl('create', 'namespace', 'other')
    await expect.poll(() => kubectl('get', 'serviceaccount', '-n', 'other')).toContain('default')
    const start = async (name, namespace, labels, priorityClassName?) => {
      const overrides = JSON.stringify({ spec: { priorityClassName, terminationGracePeriodSeconds: 1 } })
      await kubectl(
        'run',
        name,
        '-n',
        namespace,
        `--labels=${labels}`,
        `--image=${node.busyboxImage}`,
        `--overrides=${overrides}`,
      )
      await kubectl('wait', '--for=condition=Ready', '--timeout=120s', '-n', namespace, `pod/${name}`)
    }
    await agent.stop()
    const usual = paths
    const choice = ['--watch-namespace=default', '--pod-selector=tier notin (test)']
    paths = { ...usual, flags: [...choice, '--pod-priority', `--kubeconfig=${cluster.kubeconfig}`] }
    agent = await startAgent()
    paths = usual
    await Promise.all([
      start('elsewhere', 'other', 'tier=db', 'urgent'),
      start('testing', 'default', 'tier=test', 'urgent'),
      start('urgent', 'default', 'tier=db', 'urgent'),
    ])
    await expect.poll(() => podsIn('Failed')).toEqual(['e', 'urgent'])
    await kubectl('delete', 'pod', 'c', '--wait=false')
    await expect.poll(() => podsIn('Exists'), patiently).toEqual(['d', 'urgent'])
  })

  test('an agent in another PID namespace says what to change, and harms no group', async () => {
    const before = await groups()
    expect(await agent.stop()).toBe(0)
    agent = await startAgent((command, args, options) =>
      node.spawn('unshare', ['--pid', '--fork', '--kill-child', command, ...args], options),
    )
    await expect.poll(agent.readiness).toContain('hostPID: true')
    expect(await groups()).toEqual(before)
  })
})
