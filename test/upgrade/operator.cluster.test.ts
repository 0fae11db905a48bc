// A user's operator, run by an old release and then by this build, each under the roles that it generates.
import { ConfigMap, ControllerRevision, Lease, Service, StatefulSet } from 'evenkeel/kinds'
import { startCluster, type Cluster } from 'evenkeel/testing'
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { releases } from './releases.js'
import { buildRelease, checkout } from './support/build.js'
import { casesFor, toolsFor } from './support/cases.js'
import { eventually, type Manager } from './support/deployment.js'
import { App } from './support/operator.js'
import { childKinds, startSite, type Site } from './support/site.js'
import { expectOnlyRecordAdded, writesOf } from './support/writes.js'

// A cluster of its own, since each build brings its own CRDs.
let cluster: Cluster
beforeAll(async () => {
  cluster = await startCluster({ onProgress() {} })
  return () => cluster.stop()
})

const mapValues = (survey: object, valueOf) =>
  Object.fromEntries(Object.entries(survey).map(([id, object]) => [id, valueOf(object)]))

// These tests are the steps of one story, and run in order.
describe.for(releases)('after release $version was killed', (release) => {
  const cases = casesFor(release)
  const hasChildOptions = release.version !== '0.1.0'
  const ifAble = <T>(...items: T[]) => (hasChildOptions ? items : [])
  const lease = 'evenkeel-app-service'
  let released: string
  let site: Site
  let manager: Manager
  let before
  let hasFailed = false

  const start = async (build: string) => {
    manager = await site.start(build, [`--leader-election-id=${lease}`])
    await manager.logs('Started')
  }
  /** Has a build reconcile every owner, and returns its writes. */
  async function runOnce(build: string) {
    await manager.stop()
    await start(build)
    for (const { metadata } of Object.values(await site.survey([App, Service])))
      await manager.logs(`Went through ${metadata.name}`)
    await manager.stop()
    return writesOf(manager.proxy).map(({ verb, id }) => `${verb} ${id}`)
  }

  beforeAll(async () => {
    released = await buildRelease(release)
    site = await startSite(cluster, release, 'story')
    await site.install(released)
    // The garbage collector must know the new kind.
    if (release === releases[0]) await cluster.restartControllerManager()
    hasFailed = true
    await start(released)
    await Promise.all(cases.map((each) => each.stage(toolsFor(site, each.name, manager))))
    await manager.kill()
    // This saves the wait for it to expire.
    await site.client.delete(Lease, lease)
    await Promise.all(cases.map((each) => each.meanwhile?.(toolsFor(site, each.name, manager))))
    before = await site.survey()
    await start(checkout)
    for (const name of ['settled', 'builtin']) await manager.logs(`Went through ${name}`)
    hasFailed = false
  })
  afterEach(({ task }) => void (hasFailed ||= task.result?.state === 'fail'))
  afterAll(async () => {
    if (hasFailed) for (const each of site.managers) each.printLog()
    await site?.stop()
  })

  for (const { name, title, check } of cases) test(title, () => check(toolsFor(site, name, manager, before)))

  test('a settled child gets one write, which adds its record', async () => {
    await manager.stop()
    const after = await site.survey()
    const writes = writesOf(manager.proxy).filter(({ name }) => /^(settled|builtin)\b/.test(name))
    const children = Object.keys(await site.survey(childKinds)).filter((id) =>
      /\/(settled|builtin)-(?!note)/.test(id),
    )
    expect(children).toHaveLength(hasChildOptions ? 14 : 10)
    for (const id of children) {
      const owner = id.includes('/settled-')
        ? `apps/${site.namespace}/settled`
        : `services/${site.namespace}/builtin`
      const own = writes.filter((write) => write.id === id)
      expectOnlyRecordAdded(own, [before[id], after[id]], before[owner].metadata.uid)
    }

    // The owner of label-owned children gets a witness, and notes that its retained key has existed.
    const settled = `apps/${site.namespace}/settled`
    const others = writes.filter(({ id }) => !children.includes(id))
    const statuses = others.filter(({ id, subresource }) => id === settled && subresource === 'status')
    expect(others.flatMap((write) => (statuses.includes(write) ? [] : write.resource))).toEqual([
      ...ifAble('controllerrevisions'),
      ...ifAble('apps'),
    ])
    expect(after[settled].status.createdOnce).toEqual([
      ...before[settled].status.createdOnce,
      ...ifAble('Secret/settled-key=Retained'),
    ])
    // The record gives a Deployment a new generation, so an owner that waits for it is briefly not Ready.
    const waits = statuses
      .flatMap(({ body }) => body.status.conditions ?? [])
      .filter(({ type }) => type !== 'Ready')
    for (const { type, message } of waits)
      expect(`${type}: ${message}`).toMatch(/^Reconciling: Deployment settled-web/)
    expect(statuses.length).toBeLessThanOrEqual(hasChildOptions ? waits.length + 2 : 0)
  })

  test('a second start changes nothing', async () => {
    // The server fills in claim templates, so every release applies a StatefulSet once at each start, to no effect.
    const statefulSets = async () =>
      mapValues(await site.survey([StatefulSet]), ({ metadata, spec }) => ({
        metadata: { ...metadata, resourceVersion: undefined, managedFields: undefined },
        spec,
      }))
    const expected = await statefulSets()
    expect((await runOnce(checkout)).sort()).toEqual(Object.keys(expected).map((id) => `apply ${id}`))
    expect(await statefulSets()).toEqual(expected)
  })

  if (release === releases.at(-1))
    test('going back to that release, and up again, loses nothing', async () => {
      const stored = async () =>
        mapValues(
          await site.survey(),
          ({ metadata: { uid, ownerReferences, finalizers }, spec, data, status }) => ({
            ...{ uid, ownerReferences, finalizers, spec, data },
            createdOnce: status?.createdOnce,
          }),
        )
      // The pods of deleted owners go a little later than their workloads.
      await eventually(async () =>
        expect(Object.keys(await site.survey()).join()).not.toMatch(/pods\/[^/]+\/(remade|swept|unrecorded)/),
      )
      const [expected, started] = [await stored(), site.pods.started.length]
      for (const build of [released, checkout]) {
        await site.install(build)
        await runOnce(build)
        expect(await stored()).toEqual(expected)
      }
      expect(site.pods.started).toHaveLength(started)
    })

  test('edits then prune, restart and replace as usual', async () => {
    await start(checkout)
    const it = toolsFor(site, 'settled', manager, before)
    const more = hasChildOptions ? { accounts: ['a'], migration: 'two', storage: '2Gi' } : {}
    await it.edit({ pages: ['a', 'c'], config: 'two', note: 'two', ...more })
    await site.client.patch(Service, 'builtin', { metadata: { annotations: { pages: 'a' } } })
    await it.ready()
    await it.has(
      ...['page-a', 'page-c', 'password', 'config', 'web', 'db', 'note', 'task'],
      ...ifAble('key', 'account-a', 'migration-1', 'migration-2'),
    )
    await site.hasChildren('builtin', ['page-a', 'task'])
    expect(it.pods()).toEqual(['db', ...ifAble('migration', 'migration'), 'task', 'web', ...ifAble('web')])
    await it.expectUnchanged((id) => /^(secrets|persistentvolumeclaims)\//.test(id))
    const note = await site.client.get(ConfigMap, {
      namespace: `${site.namespace}-far`,
      name: 'settled-note',
    })
    expect(note.data).toEqual({ note: 'two' })
  })

  test('deletions then clean up as usual', async () => {
    await site.client.delete(Service, 'builtin')
    for (const app of Object.values(await site.survey([App]))) await site.client.delete(App, app)
    await expect.poll(() => site.survey([App, Service, ControllerRevision]), { interval: 200 }).toEqual({})
    await site.hasChildren('settled', ['note', ...ifAble('key')])
    for (const name of ['builtin', 'running', 'halfmade', 'halfpruned', 'paused', 'recreating'])
      await site.hasChildren(name, [])
    for (const name of ['settled', 'builtin']) await manager.logs(`Cleaned up ${name}`)
    // What was kept at the upgrade has outlasted every restart since.
    for (const name of ['orphaned', ...ifAble('retained', 'unclear', 'forced')])
      await toolsFor(site, name, manager, before).expectUnchanged()
  })

  test('this build was refused nothing, and logged only the error that a case expects', () => {
    const ours = site.managers.filter(({ build }) => build === checkout)
    expect(ours.flatMap(({ proxy }) => proxy.requests({ code: 403 }).map(({ path }) => path))).toEqual([])
    const errors = ours
      .flatMap(({ log }) => log().split('\n'))
      .filter((line) => line.includes('"level":"error"'))
    expect(errors.filter((line) => !line.includes('/stranger"'))).toEqual([])
  })
})

test.for(releases)('this build never leads beside release $version', async (release) => {
  const released = await buildRelease(release)
  const site = await startSite(cluster, release, 'leaders')
  onTestFinished(async ({ task }) => {
    await site.stop()
    if (task.result?.state === 'fail') for (const each of site.managers) each.printLog()
  })
  const retry = '--leader-elect-retry-period=200ms'

  async function expectHandOver(old: Manager, next: Manager) {
    await next.logs('Waiting for the lease')
    await expect.poll(() => next.proxy.count({ verb: 'get', resource: 'leases' })).toBeGreaterThan(2)
    expect(next.proxy.count({ verb: 'write', resource: 'leases' })).toBe(0)
    expect(next.log()).not.toContain('"msg":"Started"')
    await old.stop()
    await next.logs('Started')
    await next.stop()
  }

  // Several controllers no longer have a default Lease, and the default of one that is left is another Lease.
  const alone = { ONE_CONTROLLER: 'true' }
  const several = await site.start(released)
  await several.logs('Started')
  for (const env of [{}, alone]) {
    const unnamed = await site.start(checkout, [], env)
    await expect.poll(unnamed.log).toContain('--leader-election-id')
    expect(await unnamed.exited).toEqual([2, null])
    expect(writesOf(unnamed.proxy)).toEqual([])
    expect(unnamed.proxy.count({ verb: 'write', resource: 'leases' })).toBe(0)
  }
  const [held] = await site.client.list(Lease, { namespace: site.namespace })
  await expectHandOver(
    several,
    await site.start(checkout, [retry, `--leader-election-id=${held.metadata.name}`]),
  )

  const one = await site.start(released, [], alone)
  await one.logs('Started')
  await expectHandOver(one, await site.start(checkout, [retry], alone))
})
