import { CapacityError, classifyError } from 'evenkeel'
import { describe, expect, test, vi } from 'vitest'
import { container, groupOf, pod, setUp, update } from './support/fake-kernel.js'

async function withFailedPods(...uids: string[]) {
  const world = await setUp()
  for (const uid of uids) {
    world.kernel.faults.set(`mkdir ${groupOf(uid)}`, 'ENOSPC')
    await world.plugin.runPodSandbox(pod(uid))
  }
  return world
}

/** Adds a pod whose container is Partial, and whose threads can now be moved. */
async function addPartialPod({ kernel, plugin }, uid: string, id: string) {
  kernel.cgroups.set(id, [666])
  kernel.exited.add(666)
  await plugin.runPodSandbox(pod(uid))
  await plugin.startContainer(container(id, uid))
  expect(plugin.takeEvents().at(-1)).toEqual(update(uid, 'Exists', 1, 0))
  kernel.cgroups.set(id, [101, 102])
  kernel.calls = []
}

describe('running out of RMIDs', () => {
  test('a capacity error gives one Failed event', async () => {
    const { plugin } = await withFailedPods('u1')
    expect(plugin.takeEvents()).toEqual([update('u1', 'Failed', 0, 0)])
  })

  test('retryGroupCreation takes Failed to Exists, and leaves the counts alone', async () => {
    const { kernel, plugin } = await withFailedPods('u1')
    kernel.cgroups.set('c1', [101])
    plugin.takeEvents()
    await plugin.startContainer(container('c1', 'u1'))
    expect(plugin.takeEvents()).toEqual([update('u1', 'Failed', 1, 0)])

    const error = await plugin.retryGroupCreation('u1').catch((error) => error)
    expect(error).toBeInstanceOf(CapacityError)
    expect([error.kind, classifyError(error)]).toEqual(['Capacity', 'Capacity'])
    expect(plugin.takeEvents()).toEqual([])

    kernel.faults.clear()
    expect(await plugin.retryGroupCreation('u1')).toEqual({ type: 'Exists', path: groupOf('u1') })
    expect(plugin.takeEvents()).toEqual([update('u1', 'Exists', 1, 0)])
  })

  test('retryContainerReconcile improves the counts, once', async () => {
    const world = await setUp()
    const { kernel, plugin } = world
    await addPartialPod(world, 'u1', 'c1')
    expect(await plugin.retryContainerReconcile('c1')).toBe('Reconciled')
    expect(plugin.takeEvents()).toEqual([update('u1', 'Exists', 1, 1)])
    expect(kernel.threadsIn(groupOf('u1'))).toEqual([101, 102])

    expect(await plugin.retryContainerReconcile('c1')).toBe('Reconciled')
    expect(plugin.takeEvents()).toEqual([])
  })

  test.each([[['uA']], [['uA', 'uC']]])('retryAllOnce makes one mkdir with %j Failed', async (failed) => {
    const world = await withFailedPods(...failed)
    const { kernel, plugin } = world
    await addPartialPod(world, 'uB', 'cB')
    await plugin.retryAllOnce()
    expect(kernel.calls.filter((call) => call.startsWith('mkdir'))).toEqual([`mkdir ${groupOf('uA')}`])
    expect(plugin.takeEvents()).toEqual([update('uB', 'Exists', 1, 1)])
    expect(plugin.snapshot()[0].groupState).toEqual({ type: 'Failed' })
  })

  test('limbo is capacity too, and the oldest pod gets the RMID and its threads in one pass', async () => {
    const { kernel, plugin } = await setUp()
    Object.assign(kernel, { rmids: 1, useLimbo: true })
    kernel.cgroups.set('c', [7])
    for (const uid of ['a', 'b', 'c']) await plugin.runPodSandbox(pod(uid))
    await plugin.startContainer(container('c', 'b'))
    await plugin.removePodSandbox(pod('a'))
    plugin.takeEvents()
    await expect(plugin.retryGroupCreation('b')).rejects.toMatchObject({
      kind: 'Capacity',
      cause: { code: 'EBUSY' },
    })

    kernel.limbo = 0
    await plugin.retryAllOnce()
    expect(plugin.takeEvents()).toEqual([update('b', 'Exists', 1, 0), update('b', 'Exists', 1, 1)])
  })
})

describe('retries', () => {
  test('another error is logged once, and does not end the pass', async () => {
    const { kernel, plugin, warnings } = await withFailedPods('a', 'b')
    for (const id of ['exited', 'broken', 'fine']) await plugin.startContainer(container(id, 'b'))
    kernel.faults = new Map([
      [`mkdir ${groupOf('a')}`, 'EACCES'],
      ['threads broken', 'EIO'],
    ])
    kernel.cgroups.set('fine', [7])
    warnings.length = 0
    await expect(plugin.retryAllOnce()).rejects.toMatchObject({ kind: 'NoPermission' })
    await expect(plugin.retryAllOnce()).rejects.toMatchObject({ kind: 'NoPermission' })
    expect(plugin.takeEvents().at(-1)).toEqual(update('b', 'Exists', 3, 1))
    expect(warnings).toEqual([expect.stringContaining('CAP_DAC_OVERRIDE'), 'EIO'])
    await expect(plugin.retryGroupCreation('a')).rejects.toMatchObject({ kind: 'NoPermission' })
    kernel.faults.delete(`mkdir ${groupOf('a')}`)
    await expect(plugin.retryAllOnce()).rejects.toMatchObject({
      kind: 'Io',
      summary: { groupsCreated: ['a'] },
    })
  })

  test('there is no I/O for NoPod, for a Failed pod or for what is done', async () => {
    const { kernel, plugin } = await withFailedPods('failed')
    await plugin.runPodSandbox(pod('fine'))
    await plugin.startContainer(container('waits', 'failed'))
    await plugin.startContainer(container('lost', 'unknown'))
    kernel.calls = []
    expect(await plugin.retryContainerReconcile('waits')).toBe('Partial')
    expect(await plugin.retryContainerReconcile('lost')).toBe('NoPod')
    expect(await plugin.retryGroupCreation('fine')).toMatchObject({ type: 'Exists' })
    expect(kernel.calls).toEqual([])
  })

  test('an unknown pod or container is named', async () => {
    const { plugin } = await setUp()
    await expect(plugin.retryGroupCreation('x')).rejects.toMatchObject({ kind: 'PodNotFound' })
    await expect(plugin.retryContainerReconcile('x')).rejects.toMatchObject({ kind: 'ContainerNotFound' })
  })

  test("one container's retry reads no other container", async () => {
    const world = await setUp()
    await addPartialPod(world, 'u', 'other')
    await world.plugin.startContainer(container('c', 'u'))
    world.kernel.cgroups.set('c', [7])
    expect(await world.plugin.retryContainerReconcile('c')).toBe('Reconciled')
    expect(world.kernel.calls).not.toContain('threads other')
  })

  test.each([1, 4])(
    'maxReconcilePasses = %i bounds first and retried reconciles',
    async (maxReconcilePasses) => {
      const { kernel, plugin } = await setUp({ maxReconcilePasses })
      const threads = [1]
      kernel.cgroups.set('c', threads)
      kernel.before = (call) => call.startsWith('write') && threads.push(threads.length + 1)
      await plugin.startContainer(container('c', 'u'), pod('u'))
      expect(kernel.count('write')).toBe(maxReconcilePasses)
      expect(await plugin.retryContainerReconcile('c')).toBe('Partial')
      expect(kernel.count('write')).toBe(2 * maxReconcilePasses)
    },
  )

  test('the plugin sets no timer', async () => {
    vi.useFakeTimers()
    try {
      const { kernel, plugin } = await withFailedPods('u')
      await plugin.synchronize([pod('u')], [container('c', 'u')])
      await plugin.retryAllOnce()
      kernel.faults.clear()
      expect(vi.getTimerCount()).toBe(0)
    } finally {
      vi.useRealTimers()
    }
  })

  test.each([{ maxReconcilePasses: 0 }, { eventCapacity: 1.5 }])('%j is refused', async (options) => {
    await expect(setUp(options)).rejects.toThrow('Use a whole number, 1 or more')
  })
})

describe('overlapping calls', () => {
  test('two retries make one mkdir and one event', async () => {
    const { kernel, plugin } = await withFailedPods('u')
    plugin.takeEvents()
    kernel.faults.clear()
    kernel.calls = []
    await Promise.all([plugin.retryGroupCreation('u'), plugin.retryGroupCreation('u'), plugin.retryAllOnce()])
    expect(kernel.count('mkdir')).toBe(1)
    expect(plugin.takeEvents()).toEqual([update('u', 'Exists')])
  })

  test('a pod removed during its mkdir leaves no group', async () => {
    const { kernel, plugin } = await withFailedPods('u')
    plugin.takeEvents()
    kernel.faults.clear()
    const mkdir = kernel.hold(`mkdir ${groupOf('u')}`)
    const retry = plugin.retryGroupCreation('u').catch((error) => error.kind)
    await mkdir.reached
    const removal = plugin.removePodSandbox(pod('u'))
    mkdir.release()
    await removal
    expect(await retry).toBe('PodNotFound')
    expect(kernel.groups()).toEqual([])
    expect(plugin.takeEvents()).toEqual([{ type: 'Removed', podUid: 'u' }])
  })

  test('a pod that comes back during its rmdir keeps its group', async () => {
    const { kernel, plugin } = await setUp()
    await plugin.runPodSandbox(pod('u'))
    const rmdir = kernel.hold(`rmdir ${groupOf('u')}`)
    const removal = plugin.removePodSandbox(pod('u'))
    await rmdir.reached
    const arrival = plugin.runPodSandbox(pod('u', 'second'))
    rmdir.release()
    await Promise.all([removal, arrival])
    expect(kernel.groups()).toEqual([groupOf('u')])
  })

  test('a container removed during its reconcile is in no count', async () => {
    const { kernel, plugin } = await setUp()
    await plugin.runPodSandbox(pod('u'))
    kernel.cgroups.set('c', [7])
    const write = kernel.hold(`write ${groupOf('u')}/tasks`)
    const start = plugin.startContainer(container('c', 'u'))
    await write.reached
    await plugin.removeContainer(container('c', 'u'))
    write.release()
    await start
    expect(plugin.takeEvents()).toEqual([update('u', 'Exists', 0, 0)])
    await expect(plugin.retryContainerReconcile('c')).rejects.toMatchObject({ kind: 'ContainerNotFound' })
  })
})
