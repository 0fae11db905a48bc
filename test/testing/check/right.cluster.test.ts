// Controllers with awkward habits and no bug.
import { ConfigMap, Deployment, Job, Pod, Secret } from 'evenkeel/kinds'
import { randomUUID } from 'node:crypto'
import { test } from 'vitest'
import { exhaustive } from '../../support/tier.js'
import { checkSite, finalizer, licence, named, password, range, site, Site, task } from './corpus.js'

const deployment = (name, replicas) => {
  const labels = { app: name }
  const template = { metadata: { labels }, spec: { containers: [{ name: 'main', image: 'none' }] } }
  return named(name, { spec: { replicas, selector: { matchLabels: labels }, template } })
}

// `faults` are those that the habit might trip over. `test:long` tries all of them, and pairs.
const cases = {
  'an allocator of the lowest free port': {
    controller: () => ({
      concurrency: 1,
      async reconcile({ status }, ctx) {
        const used = (await ctx.list(Site, { live: true })).map((each) => each.status?.count)
        return { status: { count: status?.count ?? [8000, 8001, 8002].find((port) => !used.includes(port)) } }
      },
    }),
    apply: [site('a'), site('b'), site('c')],
    faults: ['unavailable', 'late', 'order'],
    report: { interchangeable: ['Site:status.count'] },
  },

  'a claim that the first one wins': {
    controller: () => ({
      async reconcile({ spec }, ctx) {
        const won = await ctx.claim(ConfigMap, named('domain', { data: { title: spec.title } }))
        return won ? {} : { waiting: 'for the domain' }
      },
      concurrency: 1,
    }),
    apply: [site('a', { title: 'Red' }), site('b', { title: 'Blue' })],
    faults: ['unavailable', 'order', 'recreate', 'delete-child'],
  },

  'a password and a replica count that are set once': {
    controller: () => ({
      owns: [Secret, Deployment],
      async reconcile({ spec }, ctx) {
        await ctx.apply(Secret, named('login', { stringData: { user: spec.title } }), { initial: true })
        await ctx.apply(Deployment, deployment('web', spec.pages), { initial: ['spec.replicas'] })
      },
    }),
    apply: [site('s', { pages: 1 })],
    faults: ['edited', 'drift', 'delete-child'],
  },

  'a password that is made by hand and copied': {
    controller: () => ({
      async reconcile({ spec }, ctx) {
        const { stringData } = password()
        const server =
          (await ctx.get(Secret, 'server')) ??
          (await ctx.apply(Secret, named('server', { stringData: { ...stringData, user: spec.title } })))
        await ctx.apply(Secret, named('client', { data: server.data }))
      },
    }),
    faults: ['crash-after', 'edited', 'recreate'],
  },

  'a child that outlives its owner': {
    controller: () => ({
      reconcile: async ({ spec }, ctx) =>
        void (await ctx.apply(
          ConfigMap,
          named(`archive-${btoa(spec.title).replace(/\W/g, '').toLowerCase()}`),
          { retain: true },
        )),
    }),
    faults: ['edited', 'recreate', 'delete-while-down'],
  },

  'a migration for each version': {
    controller: () => ({
      owns: [{ kind: Job, ready: true }],
      async reconcile({ spec }, ctx) {
        await ctx.ready(
          await ctx.runJob(named('migrate', { spec: { template: task('none') } }), { key: spec.title }),
        )
      },
    }),
    faults: ['bad-edit'],
  },

  'pods that restart with their configuration': {
    controller: () => ({
      owns: [Deployment],
      watches: [Secret],
      async reconcile(_, ctx) {
        await ctx.apply(Deployment, deployment('web', 0), { restartOn: [await ctx.get(Secret, 'licence')] })
      },
    }),
    apply: [licence, site()],
    faults: ['late', 'gone'],
  },

  'work that runs once, whatever is edited later': {
    controller: () => ({
      owns: [Pod],
      watches: [Secret],
      async reconcile({ status }, ctx) {
        if (status?.note) return
        if (!(await ctx.get(Secret, 'licence'))) return { waiting: 'for a licence' }
        const pod = await ctx.createOnce(Pod, named('work', task('none')))
        return pod?.status.phase === 'Succeeded' ? { status: { note: 'done' } } : { waiting: 'for the pod' }
      },
    }),
    apply: [licence, site()],
    faults: ['gone', 'delete-child', 'edited', 'recreate'],
  },

  'a revision and a history in the status': {
    controller: () => ({
      reconcile({ spec, status }) {
        const { history = [] } = status ?? {}
        const all = history.at(-1) === spec.title ? history : [...history, spec.title]
        return { status: { history: all, count: all.length } }
      },
    }),
    setup: undefined,
    steps: { rename: ({ client }) => client.patch(Site, 's', { spec: { title: 'News' } }) },
    faults: ['edited', 'bad-edit', 'mid-edit', 'fresh'],
  },

  'a refusal to change what cannot be changed': {
    controller: () => ({
      reconcile: ({ spec, status }) =>
        (status?.note ?? spec.title) === spec.title
          ? { status: { note: spec.title } }
          : { failed: `The title must stay ${status.note}` },
    }),
    faults: ['edited', 'bad-edit', 'mid-edit'],
  },

  'a disk that grows and never shrinks': {
    controller: ({ records }) => ({
      reconcile: ({ spec }) => void records.set('disk', Math.max(records.get('disk') ?? 0, spec.pages ?? 0)),
      finalizer: finalizer(() => records.clear()),
    }),
    apply: [site('s', { pages: 2 })],
    faults: ['edited'],
  },

  'an input that only a resync looks for': {
    controller: () => ({
      owns: [],
      reads: [Secret],
      resync: '1m',
      reconcile: async (_, ctx) => ((await ctx.get(Secret, 'licence')) ? {} : { waiting: 'for a licence' }),
    }),
    apply: [licence, site()],
    faults: ['late', 'order'],
  },

  'outside ids that count up': {
    controller: (fakes) => ({
      reconcile({ metadata: { uid } }) {
        const [id = `disk-${(fakes.made = (fakes.made ?? 0) + 1)}`] =
          [...fakes.records].find(([, of]) => of === uid) ?? []
        fakes.records.set(id, uid)
        return { status: { id } }
      },
      finalizer: finalizer(({ metadata: { uid } }) =>
        fakes.records.forEach((of, id) => of === uid && fakes.records.delete(id)),
      ),
    }),
    faults: ['recreate', 'stale-recreate'],
  },

  'a random name that is found again by its label': {
    controller: () => ({
      async reconcile({ metadata, spec }, ctx) {
        const labels = { of: metadata.uid }
        const [child] = await ctx.list(ConfigMap, { selector: labels })
        const name = child?.metadata.name ?? `page-${randomUUID()}`
        await ctx.apply(ConfigMap, { metadata: { name, labels }, data: { title: spec.title } })
        return { status: { id: name } }
      },
    }),
    faults: ['delete-child', 'drift', 'recreate'],
  },

  'invariants that are meant for the state at rest': {
    controller: () => ({
      owns: [{ kind: ConfigMap, prune: true }],
      async reconcile({ spec }, ctx) {
        for (const index of range(spec.pages))
          await ctx.apply(ConfigMap, { metadata: { name: `p${index}`, labels: { page: 'yes' } } })
        return { status: { count: Math.max(0, spec.pages) } }
      },
    }),
    apply: [site('s', { pages: 2 })],
    steps: { shrink: ({ client }) => client.patch(Site, 's', { spec: { pages: 1 } }) },
    invariants: Object.fromEntries(
      Object.entries({
        'the spec is met': ({ spec }) => spec.pages,
        'the status counts': ({ status }) => status?.count ?? 0,
      }).map(([name, countIn]) => [
        name,
        async ({ client, namespace }) => {
          const object = await client.get(Site, 's')
          const pages = await client.list(ConfigMap, { namespace, selector: { page: 'yes' } })
          return !object || pages.length === countIn(object)
        },
      ]),
    ),
    faults: ['crash-after', 'stale-view'],
    report: { checkedAtRest: ['the spec is met', 'the status counts'] },
  },
}

test.concurrent.for(Object.keys(cases))('does not accuse %s', async (name, { expect }) => {
  const { faults, report = {}, ...options } = cases[name]
  const result = await checkSite({ ...options, faults: exhaustive ? undefined : faults })
  expect(result.notes).toEqual([])
  expect(result).toMatchObject({ server: 'memory', ...report })
  expect(result.passed).not.toEqual([])
})
