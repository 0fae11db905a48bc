import { standingOf, type Client, type Kind } from 'evenkeel'
import { Agent, AgentProvider, AgentRun } from 'evenkeel/agents'
import { ConfigMap, Job, Pod } from 'evenkeel/kinds'
import { NotebookValidationJob } from 'evenkeel/notebooks'
import { startCluster, type FaultProxy } from 'evenkeel/testing'
import { expect, onTestFinished, test } from 'vitest'
import { releases } from './releases.js'
import { buildRelease, checkout } from './support/build.js'
import { deploy } from './support/deployment.js'
import { settings, startWorkload, unlisted } from './support/workload.js'
import { expectOnlyRecordAdded, writesOf } from './support/writes.js'

const work = [AgentRun, NotebookValidationJob]
const children = [Job, Pod, ConfigMap]
const isSettled = (id: string) => /\/(settled-|helper$|shell$)/.test(id)

/** One value for each object, under a key such as `jobs/default/a-job`. */
async function survey(client: Client, kinds: Kind[], valueOf) {
  const found: Record<string, unknown> = {}
  for (const kind of kinds)
    for (const namespace of ['default', 'full'])
      for (const object of await client.list(kind, { namespace }))
        found[`${kind.plural}/${namespace}/${object.metadata.name}`] = valueOf(object)
  return found
}
const only = (found: object, keep: (id: string) => boolean) =>
  Object.fromEntries(Object.entries(found).filter(([id]) => keep(id)))

const createdBy = (proxy: FaultProxy) =>
  writesOf(proxy).flatMap(({ id, serverCode }) => (serverCode === 201 ? id : []))

test.for(releases)('this build finishes what release $version left under way', async (release) => {
  const released = await buildRelease(release)
  // A cluster of its own, since the release brings its own CRDs and watches every namespace.
  const cluster = await startCluster({ onProgress() {} })
  onTestFinished(() => cluster.stop())
  const workload = await startWorkload(cluster)
  const { client } = workload
  const uids = () => survey(client, [...work, ...children], ({ metadata }) => metadata.uid)
  const settled = async (kinds: Kind[]) => only(await survey(client, kinds, (object) => object), isSettled)
  const owners = [...work, Agent, AgentProvider]

  const old = await deploy(released, cluster, settings)
  await workload.stage(old.proxy)
  await old.stop()
  const before = {
    uids: await uids(),
    owners: await settled(owners),
    children: await settled(children),
    started: workload.started(),
  }

  const next = await deploy(checkout, cluster, settings)
  // The new build must learn from stored objects alone which slots and idempotency keys are taken.
  await workload.submitRun('late')
  await workload.submitRun('duplicate', { idempotencyKey: 'once' })
  await workload.submitRun('unlisted', unlisted)
  await workload.shows(AgentRun, 'late', 'ConcurrencyLimit')
  await workload.shows(AgentRun, 'unrecorded', 'is running')
  await workload.expectParked()
  expect(workload.started()).toEqual(before.started)

  await workload.release()
  const outcomeOf = (object) => `${object.status.phase} ${standingOf(object)?.state}`
  await expect
    .poll(() => survey(client, work, outcomeOf), { interval: 200 })
    .toEqual({
      'agentruns/default/settled-passed': 'Succeeded Ready',
      'agentruns/default/settled-failed': 'Failed Stalled',
      'agentruns/default/running': 'Succeeded Ready',
      'agentruns/default/workflow': 'Succeeded Ready',
      'agentruns/default/unrecorded': 'Succeeded Ready',
      'agentruns/default/over-limit': 'Succeeded Ready',
      'agentruns/default/late': 'Succeeded Ready',
      'agentruns/default/duplicate': 'Failed Stalled',
      'agentruns/default/unlisted': 'Failed Stalled',
      'agentruns/full/over-quota': 'Succeeded Ready',
      'notebookvalidationjobs/default/settled-passed': 'Succeeded Ready',
      'notebookvalidationjobs/default/settled-failed': 'Failed Stalled',
      'notebookvalidationjobs/default/running': 'Succeeded Ready',
      'notebookvalidationjobs/full/over-quota': 'Succeeded Ready',
    })
  await next.stop()

  // No child was made twice, under its own name or another.
  const created = [...createdBy(old.proxy), ...createdBy(next.proxy)]
  expect(created).toEqual([...new Set(created)])
  expect(created).toEqual(expect.arrayContaining(['jobs/default/running-job', 'jobs/default/late-job']))
  const stillToRun = [
    'workflow-step-3-attempt-1',
    'over-limit-job',
    'late-job',
    'over-quota-job',
    'over-quota-validation',
  ]
  expect(workload.started()).toEqual([...before.started, ...stillToRun].sort())
  // When they have ended, a notebook job deletes its runner's ConfigMap, and a run that of its idempotency key.
  expect(await uids()).toMatchObject(only(before.uids, (id) => !/-runner$|\/agentrun-key-/.test(id)))

  // A settled child got its record. Nothing else that was settled was rewritten, nor was that even tried.
  expect(Object.keys(before.owners)).toHaveLength(8)
  expect(await settled(owners)).toEqual(before.owners)
  const after = await settled(children)
  const ownerUidOf = (id: string) => before.children[id].metadata.ownerReferences[0].uid
  // The other pods are those of Jobs.
  const ours = Object.keys(before.children).filter((id) => !/^pods\/.*-job-/.test(id))
  expect(ours).toHaveLength(6)
  const writes = writesOf(next.proxy).filter(({ id }) => isSettled(id))
  expect(writes.map(({ id }) => id).sort()).toEqual(ours.sort())
  for (const id of ours) {
    const own = writes.filter((write) => write.id === id)
    expectOnlyRecordAdded(own, [before.children[id], after[id]], ownerUidOf(id))
  }
  expect(next.log()).not.toContain('"level":"error"')

  // Once a run that is submitted later has ended, a second start has been through what it found.
  const again = await deploy(checkout, cluster, settings)
  await workload.submitRun('last')
  await workload.shows(AgentRun, 'last', '"reason":"Reconciled"')
  await again.stop()
  expect(writesOf(again.proxy).flatMap(({ id, name }) => (/^last\b/.test(name) ? [] : id))).toEqual([])
})

test.for(releases)(
  'sharded replicas and those of release $version take turns, up and back',
  async (release) => {
    const released = await buildRelease(release)
    const cluster = await startCluster({ onProgress() {} })
    onTestFinished(() => cluster.stop())
    const retry = '--leader-elect-retry-period=200ms'
    let working = await deploy(released, cluster, settings)
    for (const [build, more] of [
      [checkout, [retry, '--shards=4']],
      [released, [retry]],
    ]) {
      const next = await deploy(build, cluster, settings, { more, until: 'Waiting for the lease' })
      await expect.poll(() => next.proxy.count({ verb: 'get', resource: 'leases' })).toBeGreaterThan(2)
      expect(next.proxy.count({ verb: 'write', resource: 'leases' })).toBe(0)
      await working.stop()
      await expect.poll(next.log).toContain('"msg":"Started"')
      working = next
    }
  },
)
