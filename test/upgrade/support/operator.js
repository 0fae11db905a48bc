// A user's operator. Every build runs this same text. WRITTEN_FOR names the release whose features it may use.
import { randomUUID } from 'node:crypto'
import { env } from 'node:process'
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Deployment, Job, Secret, Service, ServiceAccount, StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const hasChildOptions = env.WRITTEN_FOR !== '0.1.0'
const options = (given) => (hasChildOptions ? given : undefined)

/** Each field switches some children on. All but `alias` are named after their owner. */
export const App = defineResource({
  group: 'upgrade.example.com',
  version: 'v1',
  kind: 'App',
  spec: z.object({
    pages: z.array(z.string()).default([]),
    /** A Secret with a password, a Deployment that reads this text, and a StatefulSet. */
    config: z.string().optional(),
    storage: z.string().default('1Gi'),
    /** A target with no owner. */
    note: z.string().optional(),
    /** The whole name of a ConfigMap. */
    alias: z.string().optional(),
    task: z.boolean().optional(),
    /** It needs the finalizer. */
    external: z.boolean().optional(),
    // The rest need release 0.2.0.
    migration: z.string().optional(),
    key: z.boolean().optional(),
    /** Children in another namespace. */
    accounts: z.array(z.string()).default([]),
  }),
  status: z.object({}),
})

const containers = [{ name: 'main', image: 'app:1' }]
const job = (name) => ({
  metadata: { name },
  spec: { template: { spec: { restartPolicy: 'Never', containers } } },
})
const workload = (name, more) => ({
  metadata: { name },
  spec: {
    replicas: 1,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers } },
    ...more,
  },
})
const secret = (name) => ({
  metadata: { name },
  stringData: { value: hasChildOptions ? randomUUID() : name },
})

async function applyWorkloads(name, { config, storage }, ctx) {
  const restartOn = [
    await ctx.apply(Secret, secret(`${name}-password`), options({ initial: true })),
    await ctx.apply(ConfigMap, { metadata: { name: `${name}-config` }, data: { config } }),
  ]
  await ctx.apply(Deployment, workload(`${name}-web`), options({ restartOn, initial: ['spec.replicas'] }))
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } }
  const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: claim }]
  await ctx.apply(
    StatefulSet,
    workload(`${name}-db`, { serviceName: name, volumeClaimTemplates }),
    options({ restartOn: restartOn.slice(0, 1), recreate: 'orphan' }),
  )
}

async function applyPages(name, pages, ctx) {
  for (const page of pages)
    await ctx.apply(ConfigMap, { metadata: { name: `${name}-page-${page}` }, data: { page } })
}

/** It waits while a ConfigMap says that the object is busy. */
async function cleanup({ metadata: { name } }, ctx) {
  if (await ctx.get(ConfigMap, `busy-${name}`)) return { waiting: 'until it is idle' }
  ctx.log.info({}, `Cleaned up ${name}`)
}

const apps = defineController(App, {
  concurrency: 64,
  owns: [
    { kind: ConfigMap, prune: true },
    ...[Secret, Deployment, StatefulSet, Job].map((kind) => ({ kind, ...options({ ready: true }) })),
    ...(hasChildOptions ? [{ kind: ServiceAccount, byLabel: true, prune: true }] : []),
  ],
  finalizer: { name: 'upgrade.example.com/app', when: ({ spec }) => spec.external === true, cleanup },
  async reconcile({ metadata: { name, namespace }, spec }, ctx) {
    const far = (suffix) => ({ namespace: `${namespace}-far`, name: `${name}-${suffix}` })
    await applyPages(name, spec.pages, ctx)
    if (spec.alias) await ctx.apply(ConfigMap, { metadata: { name: spec.alias }, data: { name } })
    if (spec.config) await applyWorkloads(name, spec, ctx)
    if (spec.note)
      await ctx.apply(ConfigMap, { metadata: far('note'), data: { note: spec.note } }, { owner: false })
    if (spec.key) await ctx.apply(Secret, secret(`${name}-key`), { initial: true, retain: true })
    for (const account of spec.accounts)
      await ctx.apply(ServiceAccount, { metadata: far(`account-${account}`) })
    if (spec.migration) await ctx.runJob(job(`${name}-migration`), { key: spec.migration })
    const task = spec.task && (await ctx.createOnce(Job, job(`${name}-task`)))
    ctx.log.info({}, `Went through ${name}`)
    if (task && !task.status?.completionTime) return { waiting: 'for its task' }
  },
})

const services = defineController(Service, {
  owns: [{ kind: ConfigMap, prune: true }, Job],
  finalizer: { name: 'upgrade.example.com/service', cleanup },
  async reconcile({ metadata: { name, annotations } }, ctx) {
    await applyPages(name, annotations.pages.split(','), ctx)
    await ctx.createOnce(Job, job(`${name}-task`))
    ctx.log.info({}, `Went through ${name}`)
  },
})

export default env.ONE_CONTROLLER ? apps : [apps, services]
