// Bugs that no single fault at a write shows.
import { ConfigMap, Secret, Service } from 'evenkeel/kinds'
import { ConvergenceError } from 'evenkeel/testing'
import { test } from 'vitest'
import { checkSite, finalizer, licence, named, password, range, site, Site } from './corpus.js'

const page = ({ spec }) => named('page', { data: { title: spec.title } })
const countPages = async ({ client, namespace }) =>
  (await client.list(ConfigMap, { namespace, selector: { page: 'yes' } })).length

const cases = {
  'a child that is made only while the status is empty': {
    controller: () => ({
      async reconcile(site, ctx) {
        if (site.status?.note === site.spec.title) return
        await ctx.apply(ConfigMap, page(site))
        return { status: { note: site.spec.title } }
      },
    }),
    plan: 'delete-child:0:configmaps/page:1',
    problem: /^different-state: ConfigMap page is missing$/,
  },

  'a hash that is trusted in place of the content': {
    controller: () => ({
      async reconcile(site, ctx) {
        const annotations = { hash: btoa(site.spec.title) }
        if ((await ctx.get(ConfigMap, 'page'))?.metadata.annotations.hash === annotations.hash) return
        await ctx.apply(ConfigMap, { ...page(site), metadata: { name: 'page', annotations } })
      },
    }),
    plan: 'drift:0:configmaps/page/data.title:1',
    problem: /ConfigMap page: data.title is "Homex", and "Home" when undisturbed/,
  },

  'an input whose arrival wakes nobody': {
    controller: () => ({
      reads: [Secret],
      owns: [],
      reconcile: async (_, ctx) => ((await ctx.get(Secret, 'licence')) ? {} : { waiting: 'for a licence' }),
    }),
    apply: [licence, site()],
    plan: 'late:0:secrets/licence:1',
    problem: /Site s: status.conditions.Ready.status is "False"/,
  },

  'a lost input that is held against the object for good': {
    controller: () => ({
      owns: [],
      watches: [Secret],
      async reconcile({ status }, ctx) {
        const isThere = await ctx.get(Secret, 'licence')
        if (status?.note === 'revoked' || (status?.note && !isThere))
          return { failed: 'Revoked', status: { note: 'revoked' } }
        return isThere ? { status: { note: 'licensed' } } : { waiting: 'for a licence' }
      },
    }),
    apply: [licence, site()],
    plan: 'gone:0:secrets/licence:1',
    problem: /status.note is "revoked", and "licensed"/,
  },

  'a count of the others that a newcomer does not update': {
    controller: () => ({
      reconcile: async ({ metadata: { namespace } }, ctx) => ({
        status: { count: (await ctx.client.list(Site, { namespace })).length },
      }),
    }),
    apply: [site('a'), site('b')],
    plan: 'order:0',
    problem: /Site b: status.count is 1, and 2 when undisturbed/,
  },

  'a child that is created and never updated': {
    controller: () => ({
      async reconcile(site, ctx) {
        if (!(await ctx.get(ConfigMap, 'page'))) await ctx.apply(ConfigMap, page(site))
      },
    }),
    plan: 'edited:0:sites/s/spec.title:1',
    problem: /data.title is "Homex", and "Home" when undisturbed/,
  },

  'a removed field that lingers in a child': {
    controller: () => ({
      async reconcile({ spec }, ctx) {
        const { data } = (await ctx.get(ConfigMap, 'page')) ?? {}
        await ctx.apply(
          ConfigMap,
          named('page', { data: { ...data, ...(spec.banner && { banner: spec.banner }) } }),
        )
      },
    }),
    plan: 'edited:0:sites/s/spec.banner:1',
    problem: /data.banner is "extra", and absent when undisturbed/,
  },

  'an outside record that a rename leaves behind': {
    controller: ({ records }) => ({
      reconcile: ({ spec }) => void records.set(spec.title, 'up'),
      finalizer: finalizer(({ spec }) => void records.delete(spec.title)),
    }),
    plan: 'edited:0:sites/s/spec.title:1',
    problem: /fakes: .* is "up", and absent when undisturbed/,
  },

  'a scale-down that removes nothing': {
    controller: () => ({
      async reconcile({ spec }, ctx) {
        for (const index of range(spec.pages)) await ctx.apply(ConfigMap, named(`page-${index}`))
      },
    }),
    setup: undefined,
    apply: [site('s', { pages: 2 })],
    steps: { shrink: ({ client }) => client.patch(Site, 's', { spec: { pages: 1 } }) },
    plan: 'fresh:1',
    problem: /ConfigMap page-1 exists, but not without that history/,
  },

  'a scale-down that no step asks for': {
    controller: () => ({
      async reconcile({ spec }, ctx) {
        for (const index of range(spec.pages)) await ctx.apply(ConfigMap, named(`page-${index}`))
      },
    }),
    apply: [site('s', { pages: 1 })],
    plan: 'edited:0:sites/s/spec.pages:1',
    problem: /^different-state: ConfigMap page-1 exists, but not when undisturbed$/m,
  },

  'an allocator that counts the others, and so repeats a port': {
    controller: () => ({
      concurrency: 1,
      async reconcile({ status }, ctx) {
        const served = (await ctx.list(Site, { live: true })).filter((each) => each.status?.count)
        return { status: { count: status?.count ?? 8000 + served.length } }
      },
    }),
    apply: [site('a'), site('b')],
    plan: 'recreate:0:sites/a:1',
    problem: /Site a: status.count is 8001, and 8000 when undisturbed/,
  },

  'a failure that a corrected spec does not clear': {
    controller: () => ({
      reconcile: ({ spec, status }) =>
        status?.note || spec.pages < 0 ? { failed: 'Too few pages', status: { note: 'broken' } } : {},
    }),
    apply: [site('s', { pages: 2 })],
    plan: 'bad-edit:0:sites/s/spec.pages:1',
    problem: /Ready.message is "Too few pages"/,
  },

  'a generation that is noted as done after it has changed': {
    controller: () => {
      let done
      return {
        async reconcile(site, ctx) {
          if (done === site.metadata.generation) return
          await ctx.apply(ConfigMap, page(site))
          done = (await ctx.client.list(Site, { namespace: site.metadata.namespace }))[0]?.metadata.generation
        },
      }
    },
    plan: 'mid-edit:0:configmaps/page:1',
    problem: /data.title is "Homex", and "Home" when undisturbed/,
  },

  'memory by name, which a new object of that name inherits': {
    controller: () => {
      const done = new Set()
      return {
        async reconcile(site, ctx) {
          if (done.has(site.metadata.name)) return
          await ctx.apply(ConfigMap, page(site))
          done.add(site.metadata.name)
        },
      }
    },
    plan: 'recreate:0:sites/s:1',
    problem: /^different-state: ConfigMap page is missing$/,
  },

  'a cleanup that knows only what this process has made': {
    controller: ({ records }) => {
      const mine = new Set()
      return {
        reconcile: () => void (mine.add('s'), records.set('s', 'up')),
        finalizer: finalizer(() => void (mine.has('s') && records.delete('s'))),
      }
    },
    plan: 'delete-while-down:0',
    problem: /^leak: fakes: s is "up", and absent when undisturbed$/,
  },

  'a step that is taken whenever the cache shows it to be due': {
    controller: ({ records }) => ({
      reconcile({ spec }) {
        // Going back to one page drops the second page's record, and only a release of its own brings that back.
        if (spec.pages === 2 && !records.has('released')) records.set('second', 'up').set('released', true)
        if (spec.pages === 1) records.delete('second')
      },
      finalizer: finalizer(() => records.clear()),
    }),
    apply: [site('s', { pages: 1 })],
    steps: { grow: ({ client }) => client.patch(Site, 's', { spec: { pages: 2 } }) },
    plan: 'stale-view:1',
    problem: /fakes: second is absent, and "up" when undisturbed/,
  },

  "a cleanup by name, which takes its successor's record": {
    controller: ({ records }) => ({
      reconcile: ({ status }) => (status?.note || records.set('s', 'up'), { status: { note: 'made' } }),
      finalizer: finalizer(() => void records.delete('s')),
    }),
    plan: 'stale-recreate:0:sites/s:1',
    problem: /fakes: s is absent, and "up" when undisturbed/,
  },

  'one password for two children, drawn again for the second': {
    controller: () => ({
      async reconcile(_, ctx) {
        const content = password()
        for (const name of ['server', 'client'])
          await ctx.apply(Secret, named(name, content), { initial: true })
      },
    }),
    plan: 'crash-after:0:secrets/server:1',
    problem: /^different-state: Secret client: data.password and Secret server: data.password differ/,
  },

  'a limit that is broken in passing': {
    controller: () => ({
      owns: [{ kind: ConfigMap, prune: true }],
      reconcile: async ({ spec }, ctx) =>
        void (await ctx.apply(ConfigMap, {
          metadata: { name: spec.title.toLowerCase(), labels: { page: 'yes' } },
        })),
    }),
    steps: { rename: ({ client }) => client.patch(Site, 's', { spec: { title: 'News' } }) },
    invariants: { 'one page at most': async (run) => (await countPages(run)) <= 1 },
    plan: 'undisturbed',
    problem:
      /^assertion: Just after a write to configmaps\/news: Invariant "one page at most" does not hold$/,
  },

  'a kind that is written and not declared': {
    controller: () => ({
      reconcile: async (_, ctx) =>
        void (await ctx.apply(Service, named('s', { spec: { clusterIP: 'None' } }))),
    }),
    plan: 'undisturbed',
    problem: /^missing-permission: The generated RBAC forbids .*patch on services/,
  },

  'a write that is tried twice, and then taken for done': {
    controller: () => ({
      async reconcile(site, ctx) {
        const write = () => ctx.client.apply(ConfigMap, page(site), { force: true })
        await write().catch(() => write().catch(() => {}))
      },
      finalizer: finalizer((_, ctx) => ctx.delete(ConfigMap, 'page')),
    }),
    faults: ['quota'],
    pairs: 10,
    plan: 'unavailable:0:configmaps/page:1+unavailable:0:configmaps/page:2',
    problem: /ConfigMap page is missing/,
  },
}

// Each is given only the kind of fault that exposes it, to save time.
test.concurrent.for(Object.keys(cases))('finds %s', async (name, { expect }) => {
  const { plan, problem, ...options } = cases[name]
  const faults = plan === 'undisturbed' ? ['restart'] : [plan.split(':')[0]]
  const error = await checkSite({ faults, ...options }).catch((thrown) => thrown)

  expect(error).toBeInstanceOf(ConvergenceError)
  const { finding } = error.report
  expect(finding, error.message).toMatchObject({ plan, confirmed: true })
  expect(
    finding.problems.map(({ type, message }) => `${type}: ${message}`).join('\n'),
    error.message,
  ).toMatch(problem)
})
