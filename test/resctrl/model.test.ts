import fc from 'fast-check'
import { expect, test } from 'vitest'
import { container, groupOf, pod, root, setUp } from './support/fake-kernel.js'

const uid = fc.constantFrom('a', 'b', 'c')
const slot = fc.nat(1)
const step = fc.record({
  action: fc.constantFrom(
    ...['runPod', 'runPod', 'start', 'start', 'start', 'removePod', 'removeContainer', 'synchronize'],
    ...['retryGroup', 'retryContainer', 'retryAll', 'sweep', 'recheck'],
    ...['fault', 'heal', 'exec', 'drainLimbo', 'missRemoval', 'stealGroup'],
  ),
  uid,
  sandbox: slot,
  index: slot,
  fault: fc.constantFrom('mkdir', 'rmdir', 'write', 'read'),
  /** Which of the kernel calls in flight return before the next step. */
  finish: fc.array(fc.nat(5), { maxLength: 12 }),
})

const settle = () => new Promise((resolve) => setImmediate(resolve))

async function run(steps, rmids: number, classes: boolean) {
  const { kernel, plugin } = await setUp()
  const foreign = `${root}/mon_groups/other`
  Object.assign(kernel, { rmids: rmids + 1, useLimbo: true })
  kernel.folders.add(foreign)
  kernel.addControlGroup('gold')
  await plugin.synchronize([], [])

  // The model: what the runtime holds, and what a consumer of the events believes.
  const sandboxes = new Map()
  const containers = new Map()
  const believed = new Map()
  const containersOf = (uid) =>
    [...containers.values()].filter((it) => sandboxes.get(it.podSandboxId)?.uid === uid)
  const liveUids = () => [...new Set([...sandboxes.values()].map((it) => it.uid))].sort()
  let missedRemoval = false
  let nextThread = 1

  function checkEvents() {
    for (const { type, ...state } of plugin.takeEvents()) {
      if (type === 'Removed') {
        expect(believed.delete(state.podUid), 'Removed follows AddOrUpdate').toBe(true)
        continue
      }
      expect(state, 'an event is a change').not.toEqual(believed.get(state.podUid))
      expect(state.reconciledContainers).toBeGreaterThanOrEqual(0)
      expect(state.reconciledContainers).toBeLessThanOrEqual(
        state.groupState.type === 'Failed' ? 0 : state.totalContainers,
      )
      believed.set(state.podUid, state)
    }
    expect(plugin.snapshot()).toHaveLength(believed.size)
    for (const state of plugin.snapshot()) expect(state).toMatchObject(believed.get(state.podUid))
  }

  function act({ action, uid, sandbox: sandboxSlot, index, fault }) {
    const sandbox = pod(uid, `${uid}${sandboxSlot}`)
    const it = container(`${sandbox.id}-${index}`, uid, sandbox.id)
    const expected = (error) =>
      expect(['Capacity', 'Io', 'PodNotFound', 'ContainerNotFound']).toContain(error.kind)
    const spawn = () => {
      if (classes && index === 1) kernel.placed.set(nextThread, `${root}/gold`)
      kernel.cgroups.set(it.id, [...(kernel.cgroups.get(it.id) ?? []), nextThread++])
    }
    switch (action) {
      case 'runPod':
        sandboxes.set(sandbox.id, sandbox)
        return plugin.runPodSandbox(sandbox)
      case 'start':
        containers.set(it.id, it)
        spawn()
        return plugin.startContainer(it)
      case 'removeContainer':
        containers.delete(it.id)
        return plugin.removeContainer(it)
      case 'removePod':
      case 'missRemoval':
        sandboxes.delete(sandbox.id)
        for (const other of containers.values())
          if (other.podSandboxId === sandbox.id) containers.delete(other.id)
        if (action === 'removePod') return plugin.removePodSandbox(sandbox)
        return (missedRemoval = true)
      case 'synchronize':
        missedRemoval = false
        return plugin.synchronize([...sandboxes.values()], [...containers.values()])
      case 'retryGroup':
        return plugin.retryGroupCreation(uid).catch(expected)
      case 'retryContainer':
        return plugin.retryContainerReconcile(it.id).catch(expected)
      case 'retryAll':
        return plugin.retryAllOnce().catch((error) => expect(error.kind).toBe('Io'))
      case 'sweep':
        return plugin.sweep()
      case 'recheck':
        return plugin.recheckContainers()
      case 'fault':
        return kernel.faults.set(`${fault} ${groupOf(uid)}${fault.endsWith('dir') ? '' : '/tasks'}`, 'EIO')
      case 'heal':
        return kernel.faults.clear()
      case 'exec':
        return spawn()
      case 'drainLimbo':
        return (kernel.limbo = 0)
      case 'stealGroup':
        return kernel.folders.has(groupOf(uid)) && kernel.drop(groupOf(uid))
    }
  }

  const inFlight: (() => void)[] = []
  kernel.before = () => new Promise<void>((resolve) => inFlight.push(resolve))
  const calls = []
  for (const step of steps) {
    calls.push(act(step))
    for (const choice of step.finish) {
      await settle()
      inFlight.splice(choice % inFlight.length, 1)[0]?.()
    }
    checkEvents()
  }
  kernel.before = () => {}
  for (const finish of inFlight) finish()
  await Promise.all(calls)
  if (missedRemoval) await act({ action: 'synchronize' })
  checkEvents()

  expect([...believed.keys()].sort()).toEqual(liveUids())
  for (const [uid, state] of believed) expect(state.totalContainers).toBe(containersOf(uid).length)
  const leaked = () =>
    kernel.groups().filter((path) => path !== foreign && !believed.has(path.split('pod_')[1]))
  const rmdirFailed = steps.some(({ action, fault }) => action === 'fault' && fault === 'rmdir')
  if (!rmdirFailed) expect(leaked(), 'no sweep is needed').toEqual([])

  // Given room and no fault, everything ends up monitored.
  kernel.faults.clear()
  kernel.rmids = Infinity
  await plugin.sweep()
  await plugin.recheckContainers()
  await plugin.retryAllOnce()
  checkEvents()
  expect(leaked()).toEqual([])
  for (const [uid, state] of believed) {
    expect(kernel.groups()).toContain(state.groupState.path)
    expect(state.reconciledContainers).toBe(containersOf(uid).length)
    for (const thread of containersOf(uid).flatMap(({ id }) => kernel.cgroups.get(id))) {
      expect([groupOf(uid), groupOf(uid, 'gold')]).toContain(kernel.placed.get(thread))
    }
  }

  await Promise.all([...sandboxes.values()].map((sandbox) => plugin.removePodSandbox(sandbox)))
  checkEvents()
  expect([believed.size, kernel.groups()]).toEqual([0, [foreign]])
}

test('interleaved events, retries and failures keep the counts and the order, and leak no group', async () => {
  const steps = fc.array(step, { maxLength: 60, size: 'max' })
  await fc.assert(fc.asyncProperty(steps, fc.nat(3), fc.boolean(), run), { seed: 6, numRuns: 600 })
}, 240_000)
