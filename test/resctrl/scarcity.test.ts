import { describe, expect, test } from 'vitest'
import { container, groupOf, pod, root, setUp, systemError, update } from './support/fake-kernel.js'

describe('a container that has exited', () => {
  test.each([
    ['before its threads are listed', Infinity],
    ['while its pod waits for a group', 0],
  ])('%s is not waited for, and the log blames nothing', async (_, rmids) => {
    const { kernel, plugin, warnings } = await setUp()
    kernel.rmids = rmids
    kernel.vanished.add('init')
    await plugin.runPodSandbox(pod('a'))
    await plugin.startContainer(container('init', 'a'))
    kernel.rmids = 1
    await plugin.retryAllOnce()
    expect(plugin.takeEvents().at(-1)).toEqual(update('a', 'Exists', 1, 1))
    expect(warnings.join()).not.toContain('cgroup')
    kernel.calls = []
    await plugin.retryAllOnce()
    await plugin.recheckContainers()
    expect(kernel.calls).toEqual([])
  })

  test('is told from one that has only been created, once that starts', async () => {
    const { kernel, plugin } = await setUp()
    kernel.vanished.add('c')
    await plugin.synchronize([pod('a')], [container('c', 'a')])
    kernel.cgroups.set('c', [7])
    await plugin.startContainer(container('c', 'a'))
    kernel.cgroups.set('c', [7, 8])
    await plugin.recheckContainers()
    expect(kernel.threadsIn(groupOf('a'))).toEqual([7, 8])
  })
})

describe('scarce RMIDs', () => {
  test('go only to selected pods, and one that is no longer selected loses its group', async () => {
    const { kernel, plugin } = await setUp({ select: ({ uid }) => uid.startsWith('yes') })
    kernel.folders.add(groupOf('no-1'))
    await plugin.synchronize([pod('no-1'), pod('yes-1')], [container('c', 'no-1')])
    for (const uid of ['no-2', 'yes-2']) await plugin.runPodSandbox(pod(uid))
    await plugin.startContainer(container('d', 'no-2'), pod('no-2'))
    expect(kernel.groups()).toEqual([groupOf('yes-1'), groupOf('yes-2')])
    expect(plugin.takeEvents().map(({ podUid }) => podUid)).toEqual(['yes-1', 'yes-2'])
    expect(plugin.diagnose('no-2').whyNoGroup.kind).toBe('NotSelected')
    await plugin.removePodSandbox(pod('no-2'))
    expect(plugin.diagnose('no-2')).toBeUndefined()
  })

  test('go by priority, then by age, and a new pod does not jump the queue', async () => {
    const priorities = { low: -5, high: 9, late: 1, first: 0, second: 0 }
    const priorityOf = async ({ uid }) => priorities[uid] ?? Promise.reject(new Error('403'))
    const { kernel, plugin, warnings } = await setUp({ priorityOf })
    kernel.rmids = 0
    for (const uid of ['low', 'first', 'unknown', 'high', 'second']) await plugin.runPodSandbox(pod(uid))
    kernel.rmids = 5
    await plugin.runPodSandbox(pod('late'))
    expect(await plugin.retryAllOnce()).toEqual({
      groupsCreated: ['high', 'late', 'first', 'unknown', 'second'],
      podsWaiting: ['low'],
      containersReconciled: [],
      refusedIn: [''],
      problems: [],
    })
    expect(warnings.filter((line) => line.includes('403'))).toHaveLength(1)
  })

  test('on MPAM, a full root starves no pod of another control group', async () => {
    const { kernel, plugin } = await setUp()
    kernel.addControlGroup('gold', [1, 2])
    kernel.before = (call) =>
      call.startsWith(`mkdir ${root}/mon_groups/`) && Promise.reject(systemError('ENOSPC'))
    kernel.cgroups.set('told', [1]).set('untold', [2])
    await plugin.synchronize(
      ['a', 'b', 'told', 'untold'].map((uid) => pod(uid)),
      [{ ...container('told', 'told'), rdtClass: 'gold' }, container('untold', 'untold')],
    )
    kernel.calls = []
    expect(await plugin.retryAllOnce()).toEqual({
      groupsCreated: ['told', 'untold'],
      podsWaiting: ['a', 'b'],
      containersReconciled: ['told', 'untold'],
      refusedIn: [''],
      problems: [],
    })
    expect(kernel.count('mkdir')).toBe(3)
    expect(kernel.threadsIn(groupOf('untold', 'gold'))).toEqual([2])
  })
})

test('a pass of retries goes to its end, and rejects for any error but a lack of RMIDs', async () => {
  const { kernel, plugin } = await setUp()
  kernel.rmids = 1
  kernel.faults.set(`mkdir ${groupOf('denied')}`, 'EACCES')
  await plugin.synchronize(
    ['a', 'denied', 'full'].map((uid) => pod(uid)),
    [container('unseen', 'a')],
  )
  const error = await plugin.retryAllOnce().catch((error) => error)
  expect(error).toMatchObject({ kind: 'NoPermission', message: expect.stringContaining('CAP_DAC_OVERRIDE') })
  await expect(plugin.retryAllOnce(), 'the same error again').rejects.toThrow(error.message)
  expect(error.summary).toMatchObject({
    podsWaiting: ['denied', 'full'],
    problems: [
      { podUid: 'denied', kind: 'NoPermission' },
      { containerId: 'unseen', kind: 'NoThreads' },
    ],
  })
})

test('a diagnosis says why a pod has no group, and which containers are not reconciled', async () => {
  const { kernel, plugin } = await setUp()
  kernel.rmids = 1
  kernel.cgroups.set('seen', [1])
  kernel.faults.set(`mkdir ${groupOf('denied')}`, 'EACCES')
  await plugin.synchronize(
    ['a', 'full', 'denied'].map((uid) => pod(uid)),
    [container('seen', 'a'), container('unseen', 'a')],
  )
  expect(['a', 'full', 'denied'].map((uid) => plugin.diagnose(uid).whyNoGroup?.kind)).toEqual([
    undefined,
    'Capacity',
    'NoPermission',
  ])
  expect(plugin.diagnose('a').unreconciledContainers).toMatchObject([
    { id: 'unseen', problem: { kind: 'NoThreads' } },
  ])
})
