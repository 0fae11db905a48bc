// The states in which an old release may leave the objects of operator.js. To cover a new one, add a case.
import type { Kind } from 'evenkeel'
import { ConfigMap, Deployment, Event, Job, Service, StatefulSet } from 'evenkeel/kinds'
import type { ProxiedRequest } from 'evenkeel/testing'
import { expect } from 'vitest'
import type { Release } from '../releases.js'
import { eventually, type Manager } from './deployment.js'
import { App } from './operator.js'
import type { Site } from './site.js'
import { recordOf } from './writes.js'

export interface Case {
  /** The owner's name. It has no dash, so that it starts the names of its own children only. */
  name: string
  title: string
  /** Runs beside the old release, which is killed once every case has been staged. */
  stage(it: Tools): Promise<unknown>
  /** Runs while no manager does. */
  meanwhile?(it: Tools): Promise<unknown>
  /** Runs beside this build. */
  check(it: Tools): Promise<unknown>
}

type Tools = ReturnType<typeof toolsFor>

/** `before` is a survey from just before the upgrade. */
export function toolsFor(site: Site, name: string, manager: Manager, before = {}) {
  const { client } = site
  const ready = () => site.reaches(name, 'Ready')
  const create = (spec: object) => client.create(App, { metadata: { name }, spec })
  const isMine = (id: string) => new RegExp(`/(data-)?${name}-[^/]+$`).test(id)
  const essenceOf = (survey: object, keep: (id: string) => boolean) =>
    Object.fromEntries(
      Object.entries(survey)
        .filter(([id]) => isMine(id) && keep(id))
        .map(([id, { metadata, data, spec }]) => [id, { uid: metadata.uid, data, spec }]),
    )

  return {
    ...{ site, client, name, manager, create, ready },
    settle: (spec: object) => create(spec).then(ready),
    edit: (spec: object) => client.patch(App, name, { spec }),
    remove: (propagation?) => client.delete(App, name, { propagation }),
    gone: () => site.reaches(name, 'Gone'),
    has: (...names: string[]) => site.hasChildren(name, names),
    pods: () => site.podsOf(name),
    child: (kind: Kind, suffix: string) => client.get(kind, `${name}-${suffix}`),
    cleanups: () => manager.log().split(`"msg":"Cleaned up ${name}"`).length - 1,
    setBusy: () => client.create(ConfigMap, { metadata: { name: `busy-${name}` } }),
    setIdle: () => client.delete(ConfigMap, `busy-${name}`),

    /** Resolves at a write to a child, to which the manager never gets a reply. */
    freezeAt(suffix: string, { lands = false, verb = undefined as string | undefined } = {}) {
      const matches = (request: ProxiedRequest) =>
        request.name.startsWith(`${name}-${suffix}`) &&
        !request.query.dryRun &&
        (verb ? request.verb === verb : request.verb !== 'get')
      return new Promise<void>((reached) =>
        manager.proxy.inject(matches, async (_, forward) => {
          if (lands) await forward()
          reached()
          return new Promise(() => {})
        }),
      )
    },

    /** Asserts that the children, their pods and their claims are the same objects, with the same content. */
    async expectUnchanged(keep: (id: string) => boolean = () => true) {
      const expected = essenceOf(before, keep)
      expect(expected).not.toEqual({})
      expect(essenceOf(await site.survey(), keep)).toEqual(expected)
    },

    isReported: (suffix: string) =>
      eventually(async () => {
        const events = await client.list(Event, { namespace: site.namespace })
        const reports = events.filter(({ reason }) => reason === 'OwnerGone')
        expect(reports.map((event) => event.note ?? event.message)).toContainEqual(
          expect.stringContaining(`${name}-${suffix} is kept`),
        )
      }),
  }
}

/** Ready, with its pods up, also where the operator does not wait for them. */
async function settleWorkloads(it: Tools, spec: object) {
  await it.settle({ config: 'one', ...spec })
  await eventually(async () => {
    expect((await it.child(Deployment, 'web')).status.availableReplicas).toBe(1)
    expect((await it.child(StatefulSet, 'db')).status.availableReplicas).toBe(1)
  })
}

const pause = ({ client, name }: Tools, value: string | null) =>
  client.patch(App, name, { metadata: { annotations: { 'evenkeel.dev/paused': value } } })

const conditionShows = ({ client, name }: Tools, text: string) =>
  eventually(async () => expect(JSON.stringify((await client.get(App, name)).status)).toContain(text))

/** The garbage collector has removed its finalizer, which was the only sign of how the owner was deleted. */
const collectorHasFinished = ({ client, name }: Tools) =>
  eventually(async () =>
    expect((await client.get(App, name)).metadata.finalizers.join()).not.toMatch(/orphan|foregroundDeletion/),
  )

export function casesFor({ version }: Release): Case[] {
  const hasChildOptions = version !== '0.1.0'
  const ifAble = <T>(...items: T[]) => (hasChildOptions ? items : [])
  const newer = (spec: object) => (hasChildOptions ? spec : {})
  const jobs = { task: true, ...newer({ migration: 'one' }) }
  const jobPods = [...ifAble('migration'), 'task']
  const small = { pages: ['a', 'b'], external: true, accounts: ifAble('a', 'b') }
  const smallChildren = ['page-a', 'page-b', ...ifAble('account-a', 'account-b')]
  const shrink = (it: Tools) => it.edit({ pages: ['a'], accounts: ifAble('a') })
  const hasShrunk = (it: Tools) => it.ready().then(() => it.has('page-a', ...ifAble('account-a')))

  async function expectCleanedUp(it: Tools) {
    await it.gone()
    await it.has()
    expect(it.cleanups()).toBeGreaterThan(0)
  }

  async function expectOrphaned(it: Tools) {
    await it.gone()
    await it.expectUnchanged()
    expect(it.cleanups()).toBeGreaterThan(0)
  }

  const inEveryRelease: Case[] = [
    {
      name: 'settled',
      title: 'a settled owner of every sort of child keeps them and their pods',
      stage: (it) => settleWorkloads(it, { ...small, ...jobs, note: 'one', ...newer({ key: true }) }),
      async check(it) {
        await it.ready()
        await it.expectUnchanged()
        expect(it.pods()).toEqual(['db', ...jobPods, 'web'])
      },
    },
    {
      name: 'builtin',
      title: 'an owner of a built-in kind keeps its children, and its Job ran once',
      async stage(it) {
        const metadata = { name: it.name, annotations: { pages: 'a,b' } }
        await it.client.create(Service, { metadata, spec: { clusterIP: 'None' } })
        await eventually(async () => {
          const job = await it.child(Job, 'task')
          expect([job.status.completionTime, job.metadata.finalizers]).toEqual([
            expect.any(String),
            undefined,
          ])
        })
      },
      async check(it) {
        await it.expectUnchanged()
        expect(it.pods()).toEqual(['task'])
      },
    },
    {
      name: 'swept',
      title: 'Jobs that ended and were removed do not run again',
      stage: (it) => it.settle(jobs),
      async meanwhile(it) {
        for (const job of Object.values(await it.site.survey([Job])))
          if (job.metadata.name.startsWith('swept-')) await it.client.delete(Job, job)
        await it.has()
      },
      async check(it) {
        await it.manager.logs('Went through swept')
        await it.ready()
        await it.has()
        expect(it.pods()).toEqual(jobPods)
      },
    },
    {
      name: 'running',
      title: 'running Jobs end, and ran once',
      async stage(it) {
        await it.create(jobs)
        await eventually(() => expect(it.pods()).toEqual(jobPods))
        await it.site.reaches(it.name, 'Reconciling')
      },
      async check(it) {
        await it.expectUnchanged()
        const { pods } = it.site
        for (const pod of pods.started) if (pod.metadata.name.startsWith('running-')) await pods.end(pod, {})
        await it.ready()
        expect(it.pods()).toEqual(jobPods)
      },
    },
    ...['task', ...ifAble('migration')].map((job): Case => ({
      name: `unrecorded${job}`,
      title: `a ${job} Job that was made but not recorded runs once, even if it is deleted`,
      stage: (it) => Promise.all([it.freezeAt(job, { lands: true }), it.create({ [job]: jobs[job] })]),
      meanwhile: (it) =>
        eventually(async () => {
          const made = Object.values(await it.site.survey([Job])).find(({ metadata }) =>
            metadata.name.startsWith(it.name),
          )
          expect(made.status.completionTime).toBeDefined()
          await it.client.delete(Job, made)
        }),
      async check(it) {
        await it.has()
        await it.ready()
        expect(it.pods()).toEqual([job])
      },
    })),
    {
      name: 'halfmade',
      title: 'an owner with half of its children gets the rest',
      stage: (it) => Promise.all([it.freezeAt('page-a', { lands: true }), it.create(small)]),
      async check(it) {
        await it.ready()
        await it.has(...smallChildren)
        await it.expectUnchanged((id) => id.endsWith('page-a'))
      },
    },
    {
      name: 'halfpruned',
      title: 'a prune that was cut short is finished',
      async stage(it) {
        await it.settle(small)
        await Promise.all([it.freezeAt('', { verb: 'delete' }), shrink(it)])
      },
      check: hasShrunk,
    },
    {
      name: 'internal',
      title: 'a finalizer whose `when` has become false goes without a cleanup',
      stage: (it) => it.settle({ external: true }),
      meanwhile: (it) => it.edit({ external: false }),
      async check(it) {
        await it.ready()
        expect((await it.client.get(App, it.name)).metadata.finalizers).toBeUndefined()
        expect(it.cleanups()).toBe(0)
      },
    },
    {
      name: 'cleaning',
      title: 'a cleanup that was waiting ends, and the children go',
      async stage(it) {
        await it.setBusy()
        await it.settle(small)
        await it.remove()
        await conditionShows(it, 'until it is idle')
      },
      check: (it) => it.setIdle().then(() => expectCleanedUp(it)),
    },
    {
      name: 'deleted',
      title: 'a deletion while no manager ran cleans up',
      stage: (it) => it.settle(small),
      meanwhile: (it) => it.remove(),
      check: expectCleanedUp,
    },
    {
      name: 'foreground',
      title:
        'a foreground deletion that has left no sign of itself cleans up, but keeps label-owned children',
      stage: (it) => it.settle(small),
      meanwhile: (it) => it.remove('Foreground').then(() => collectorHasFinished(it)),
      async check(it) {
        await it.gone()
        await it.has(...ifAble('account-a', 'account-b'))
        for (const account of ifAble('account-a', 'account-b')) await it.isReported(account)
        expect(it.cleanups()).toBeGreaterThan(0)
      },
    },
    {
      name: 'orphaned',
      title: 'an orphaning deletion while no manager ran leaves every child',
      stage: (it) => it.settle(small),
      meanwhile: (it) => it.remove('Orphan').then(() => collectorHasFinished(it)),
      check: expectOrphaned,
    },
    {
      name: 'orphaning',
      title: 'an orphaning deletion whose cleanup was waiting leaves every child',
      async stage(it) {
        await it.setBusy()
        await it.settle(small)
        await it.remove('Orphan')
        await conditionShows(it, 'until it is idle')
        await collectorHasFinished(it)
      },
      check: (it) => it.setIdle().then(() => expectOrphaned(it)),
    },
    {
      name: 'remade',
      title: 'an owner that is made again takes its orphans back, and they then go with it',
      async stage(it) {
        await settleWorkloads(it, small)
        await it.remove('Orphan')
        await it.gone()
      },
      async check(it) {
        await it.settle({ config: 'one', ...small })
        await it.expectUnchanged()
        expect(it.pods()).toEqual(['db', 'web'])
        await it.remove()
        await expectCleanedUp(it)
      },
    },
    {
      name: 'stranger',
      title:
        'an orphan that nothing ties to the owner that is made again is left alone, and the owner says so',
      async stage(it) {
        await it.settle({ alias: 'unrelated' })
        await it.remove('Orphan')
        await it.gone()
      },
      async check(it) {
        const orphan = await it.client.get(ConfigMap, 'unrelated')
        await it.create({ alias: 'unrelated' })
        await conditionShows(it, 'adopt: true')
        await it.remove()
        await it.gone()
        expect(await it.client.get(ConfigMap, 'unrelated')).toEqual({ ...orphan, data: { name: it.name } })
      },
    },
  ]

  const withChildOptions: Case[] = [
    {
      name: 'paused',
      title: 'a paused owner stays paused, and catches up when it is resumed',
      async stage(it) {
        await it.settle(small)
        await pause(it, 'true')
        await conditionShows(it, 'PausedByAnnotation')
        await shrink(it)
      },
      async check(it) {
        await eventually(async () => expect(recordOf(await it.child(ConfigMap, 'page-b'))).not.toBeNull())
        await it.expectUnchanged()
        expect(it.manager.log()).not.toContain('Went through paused')
        await pause(it, null)
        await hasShrunk(it)
      },
    },
    {
      name: 'restarting',
      title: 'a restart that was due happens once, and leaves the replicas that someone else set',
      async stage(it) {
        await settleWorkloads(it, {})
        await it.client.patch(Deployment, 'restarting-web', { spec: { replicas: 2 } })
        await eventually(() => expect(it.pods()).toEqual(['db', 'web', 'web']))
        await Promise.all([it.freezeAt('config', { lands: true }), it.edit({ config: 'two' })])
      },
      async check(it) {
        await it.ready()
        expect(it.pods()).toEqual(['db', 'web', 'web', 'web', 'web'])
        await it.expectUnchanged((id) => !id.includes('-web'))
      },
    },
    {
      name: 'recreating',
      title: 'a StatefulSet that was deleted to be replaced is made, and adopts its pod',
      async stage(it) {
        await settleWorkloads(it, {})
        await Promise.all([it.freezeAt('db', { verb: 'delete', lands: true }), it.edit({ storage: '2Gi' })])
        await it.has('password', 'config', 'web')
      },
      async check(it) {
        await it.ready()
        const { spec } = await it.child(StatefulSet, 'db')
        expect(spec.volumeClaimTemplates[0].spec.resources.requests.storage).toBe('2Gi')
        expect(it.pods()).toEqual(['db', 'web'])
        await it.expectUnchanged((id) => !id.startsWith('statefulsets/'))
      },
    },
    {
      name: 'retained',
      title: 'an owner that is made again takes its retained key back',
      async stage(it) {
        await it.settle({ key: true })
        await it.remove()
        await it.gone()
      },
      async check(it) {
        await it.settle({ key: true })
        await it.expectUnchanged()
      },
    },
    {
      name: 'releasing',
      title: 'a deletion of label-owned children that was cut short is finished',
      async stage(it) {
        await it.settle(small)
        await Promise.all([it.freezeAt('account', { verb: 'delete', lands: true }), it.remove()])
      },
      check: (it) => it.gone().then(() => it.has()),
    },
    {
      name: 'unclear',
      title: 'label-owned children are kept and reported if nothing shows how their owner was deleted',
      stage: (it) => it.settle({ accounts: ['a'] }),
      meanwhile: (it) => it.remove(),
      async check(it) {
        await it.gone()
        await it.isReported('account-a')
        await it.expectUnchanged()
      },
    },
    {
      name: 'forced',
      title: 'label-owned children of an owner that was deleted by force are kept and reported',
      async stage(it) {
        await it.setBusy()
        await it.settle({ accounts: ['a'], external: true })
        await it.remove()
        await conditionShows(it, 'until it is idle')
        await it.client.patch(App, it.name, { metadata: { finalizers: null } })
        await it.gone()
      },
      async check(it) {
        await it.isReported('account-a')
        await it.expectUnchanged()
      },
    },
  ]

  return [...inEveryRelease, ...ifAble(...withChildOptions)]
}
