// Bugs that need an input to change, a pod to fail, a call to fail or an update to be cut short.
import { defineController, defineResource } from 'evenkeel'
import {
  ClusterRole,
  ConfigMap,
  Deployment,
  HorizontalPodAutoscaler,
  Job,
  Namespace,
  PersistentVolumeClaim,
  Pod,
  Secret,
  StatefulSet,
} from 'evenkeel/kinds'
import { checkConvergence } from 'evenkeel/testing'
import { readinessOf } from 'evenkeel/workloads'
import { createHash } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'

const named = (name, more?) => ({ metadata: { name }, ...more })
const given = (kind, name, more) => ({ apiVersion: 'v1', kind, ...named(name, more) })
const key = given('Secret', 'key', { stringData: { token: 'first' } })
const keyOf = ({ namespace, name }) => `${namespace}/${name}`
const range = (count) => Array.from({ length: count }, (_, index) => index)
const finalizer = (cleanup) => ({ name: 'example.com/cleanup', cleanup })
const workload = (image, more?, annotations?) => ({
  metadata: { name: 'web' },
  spec: {
    selector: { matchLabels: { app: 'web' } },
    template: {
      metadata: { labels: { app: 'web' }, annotations },
      spec: { containers: [{ name: 'main', image }] },
    },
    ...more,
  },
})

class Cloud {
  #made = 0
  things = new Map()
  async put(name, value) {
    this.things.set(name, value)
  }
  async get(name) {
    return this.things.get(name)
  }
  async issue() {
    this.things.set(`key-${++this.#made}`, 'active')
    return `key-${this.#made}`
  }
  async list() {
    return [...this.things.keys()]
  }
  async remove(name) {
    this.things.delete(name)
  }
}

function check({ spec, sample, inputs = [], controller, ...options }, repaired?) {
  const kind = { group: 'operators.evenkeel.dev', version: 'v1', kind: 'App' }
  const App = defineResource({ ...kind, spec: z.object(spec), status: z.object({ is: z.any().optional() }) })
  return checkConvergence({
    server: 'memory',
    setup() {
      const cloud = new Cloud()
      return { cloud, state: () => cloud.things }
    },
    controllers: ({ fakes }) => defineController(App, controller({ ...fakes, repaired, App })),
    apply: [...inputs, { apiVersion: App.apiVersion, kind: 'App', ...named('a', { spec: sample }) }],
    ...options,
  }).catch((error) => error.report ?? Promise.reject(error))
}

const text = { spec: { text: z.string() }, sample: { text: 'hello' } }
const image = { spec: { image: z.string().regex(/^web:\d+$/) }, sample: { image: 'web:7' } }

const bugs = {
  'a rotated Secret that nothing watches': {
    ...text,
    inputs: [key],
    controller: ({ repaired }) => ({
      owns: [ConfigMap],
      [repaired ? 'watches' : 'reads']: [Secret],
      reconcile: async (_, ctx) =>
        void (await ctx.apply(ConfigMap, named('copy', { data: (await ctx.get(Secret, 'key'))?.data }))),
    }),
    plan: 'changed-input:0:secrets/key/data.token:1',
  },

  'a digest that only a restart renews': {
    ...text,
    inputs: [key],
    controller: ({ repaired }) => ({
      reads: [Secret],
      reconcile: async (_, ctx) => ({
        status: { is: btoa((await ctx.get(Secret, 'key'))?.data?.token ?? '') },
        ...(repaired && { requeueAfter: '10m' }),
      }),
    }),
    plan: 'changed-input:0:secrets/key/data.token:1',
    problem: /Only a restart changes that/,
  },

  'a member that stays in a list after it is deleted': {
    ...text,
    inputs: [given('ConfigMap', 'member', {})],
    controller: ({ cloud, repaired }) => ({
      watches: [ConfigMap],
      async reconcile(_, ctx) {
        if (await ctx.get(ConfigMap, 'member')) await cloud.put('member', 'in')
        else if (repaired) await cloud.remove('member')
      },
      finalizer: finalizer(() => cloud.remove('member')),
    }),
    plan: 'late:0:configmaps/member:1',
    problem: /member is "in", and absent without that history/,
  },

  'a cleanup that throws once its Secret has gone': {
    ...text,
    inputs: [key],
    controller: ({ repaired }) => ({
      watches: [Secret],
      reconcile() {},
      finalizer: finalizer(async (_, ctx) => {
        if (await ctx.get(Secret, 'key')) return
        if (repaired) return { waiting: 'for Secret key. Create it again, or remove the finalizer' }
        throw new Error('No Secret key')
      }),
    }),
    plan: 'delete-input-first:0:secrets/key:1',
    problem: /^stuck/,
  },

  'a cleanup that needs what a failing owner never made': {
    ...text,
    controller: ({ repaired }) => ({
      reconcile: ({ spec }) =>
        / /.test(spec.text) ? { failed: 'No spaces' } : { status: { is: { id: 1 } } },
      finalizer: finalizer(({ status }) => void (repaired || status.is.id)),
    }),
    plan: 'delete-failing:0:apps/a/spec.text:2',
  },

  'a deletion policy that is read only at first': {
    spec: { policy: z.enum(['Delete', 'Retain']) },
    sample: { policy: 'Delete' },
    controller: ({ cloud, repaired }) => ({
      reconcile: async ({ spec, status }) => (
        await cloud.put('a', 'data'),
        { status: { is: status?.is ?? spec.policy === 'Delete' } }
      ),
      finalizer: finalizer(async ({ spec, status }) => {
        if (repaired ? spec.policy === 'Delete' : status.is) await cloud.remove('a')
      }),
    }),
    plan: 'edit-and-delete:0:apps/a/spec.policy:1',
  },

  'a flag that can be turned on, and not off': {
    spec: { public: z.boolean() },
    sample: { public: true },
    controller: ({ repaired }) => ({
      owns: [{ kind: ConfigMap, prune: Boolean(repaired) }],
      async reconcile({ spec }, ctx) {
        for (const name of ['inner', ...(spec.public ? ['outer'] : [])])
          await ctx.apply(ConfigMap, named(name))
      },
    }),
    plan: 'edited:0:apps/a/spec.public:1',
    problem: /ConfigMap outer exists/,
  },

  'a removed key that only the next edit takes away': {
    spec: { text: z.string(), settings: z.record(z.string(), z.string()) },
    sample: { text: 'hello', settings: {} },
    controller: ({ repaired }) => ({
      owns: [ConfigMap],
      async reconcile({ spec }, ctx) {
        const [data, stored] = [{ text: spec.text, ...spec.settings }, await ctx.get(ConfigMap, 'a')]
        if (repaired || Object.keys(data).some((name) => stored?.data[name] !== data[name]))
          await ctx.apply(ConfigMap, named('a', { data }))
      },
    }),
    plan: 'edited:0:apps/a/spec.settings.extra:1',
  },

  'versions that are compared as text': {
    spec: { version: z.string().regex(/^\d+\.\d+$/) },
    sample: { version: '1.9' },
    controller: ({ repaired }) => ({
      owns: [ConfigMap],
      async reconcile({ spec }, ctx) {
        const running = (await ctx.get(ConfigMap, 'a'))?.data.version ?? ''
        const order = (numeric) => spec.version.localeCompare(running, 'en', { numeric })
        if (order(true) < 0) return { failed: 'No downgrade' }
        if (order(Boolean(repaired)) > 0) await ctx.apply(ConfigMap, named('a', { data: spec }))
      },
    }),
    plan: 'edited:0:apps/a/spec.version:1',
  },

  'a version in a selector, which cannot be changed': {
    ...image,
    controller: ({ repaired }) => ({
      owns: [Deployment],
      async reconcile({ spec }, ctx) {
        const web = workload(spec.image, { replicas: 0 })
        const labels = { app: repaired ? 'web' : spec.image.replace(':', '') }
        web.spec.selector.matchLabels = web.spec.template.metadata.labels = labels
        await ctx.apply(Deployment, web)
      },
    }),
    plan: 'edited:0:apps/a/spec.image:1',
  },

  'a restart of pods that is lost between two writes': {
    ...text,
    controller: ({ repaired }) => ({
      owns: [ConfigMap, Deployment],
      async reconcile({ spec }, ctx) {
        const [stored, running] = [await ctx.get(ConfigMap, 'a'), await ctx.get(Deployment, 'web')]
        await ctx.apply(ConfigMap, named('a', { data: spec }))
        const isChanged = repaired || (stored && stored.data.text !== spec.text)
        const annotations = isChanged ? { for: spec.text } : running?.spec.template.metadata.annotations
        await ctx.apply(Deployment, workload('web:7', { replicas: 0 }, annotations))
      },
    }),
    plan: 'edited:0:apps/a/spec.text:1+crash-after:1:configmaps/a:1',
  },

  'a rename that is taken back before it is recorded': {
    ...text,
    controller: ({ cloud, repaired, App }) => ({
      async reconcile({ spec, status }, ctx) {
        if (status?.is && status.is !== spec.text) await cloud.remove(status.is)
        if (repaired) await ctx.saveStatus({ is: spec.text })
        await cloud.put(spec.text, 'up')
        const now = await ctx.get(App, 'a', { live: true })
        return now.spec.text === spec.text ? { status: { is: spec.text } } : {}
      },
      finalizer: finalizer(({ status }) => cloud.remove(status?.is)),
    }),
    plan: 'edited:0:apps/a/spec.text:1+revert:1:fakes.cloud.remove:1',
  },

  'a second call that is skipped once the first has landed': {
    ...text,
    controller: ({ cloud, repaired }) => ({
      async reconcile() {
        if ((await cloud.get('bucket')) && !repaired) return
        await cloud.put('bucket', 'made')
        await cloud.put('access', 'private')
      },
    }),
    plan: 'lost-reply:0:fakes.cloud.put:1',
    problem: /fakes: access is absent/,
  },

  'a failed call that is taken for "not found"': {
    ...text,
    controller: ({ cloud, repaired }) => ({
      reconcile: () => cloud.put('a', 'up'),
      finalizer: finalizer(() => cloud.remove('a').catch((error) => repaired && Promise.reject(error))),
    }),
    plan: 'unavailable:1:fakes.cloud.remove:1',
  },

  'a rollout that waits for the image that it should take back': {
    ...image,
    controller: ({ repaired }) => ({
      owns: [{ kind: StatefulSet, ready: true }],
      async reconcile({ spec }, ctx) {
        const running = await ctx.get(StatefulSet, 'web')
        if (running && readinessOf(running).state !== 'Ready' && !repaired)
          return { waiting: 'for the rollout' }
        await ctx.apply(StatefulSet, workload(spec.image))
      },
    }),
    plan: 'bad-image:0:apps/a/spec.image:1',
  },

  'an evicted pod that is taken for a member': {
    ...image,
    controller: ({ repaired }) => ({
      owns: [Pod],
      async reconcile({ spec }, ctx) {
        const pod = await ctx.get(Pod, 'web')
        if (repaired && pod?.status.phase === 'Failed') await ctx.deleteChild(Pod, 'web')
        if (!pod) await ctx.apply(Pod, named('web', { spec: workload(spec.image).spec.template.spec }))
      },
    }),
    plan: 'lost-pod:0:pods/web:1',
  },

  'an error that stays in the status once the pods are back': {
    ...image,
    controller: ({ repaired }) => ({
      owns: [Deployment],
      async reconcile({ spec, status }, ctx) {
        if (readinessOf(await ctx.apply(Deployment, workload(spec.image))).state === 'Ready')
          return { status: { is: { was: 'up', error: repaired ? undefined : status?.is?.error } } }
        return { waiting: 'for pods', status: { is: status?.is && { was: 'up', error: 'No pod is ready' } } }
      },
    }),
    plan: 'failing-pod:0:pods:1',
  },

  'two primaries while a pod is unready': {
    ...image,
    controller: ({ cloud, repaired }) => ({
      owns: [Deployment],
      async reconcile({ spec, status }, ctx) {
        const isUp = readinessOf(await ctx.apply(Deployment, workload(spec.image))).state === 'Ready'
        if (!isUp && !status?.is) return { waiting: 'for pods' }
        const [next, last] = isUp ? ['first', 'second'] : ['second', 'first']
        if (repaired) await cloud.remove(last)
        await cloud.put(next, 'primary')
        await cloud.remove(last)
        return { status: { is: 'up' } }
      },
    }),
    invariants: { 'one primary at most': ({ fakes }) => fakes.cloud.things.size <= 1 },
    plan: 'failing-pod:0:pods:1',
    problem: /^assertion: Just after a call to fakes.cloud.put/,
  },

  'a renewal that sets no timer for the next': {
    ...text,
    controller: ({ repaired }) => ({
      reconcile({ status }, ctx) {
        const isDue = !status?.is || Date.parse(status.is) <= ctx.now()
        const is = isDue ? new Date(ctx.now() + 86_400_000).toISOString().slice(0, 10) : status.is
        return {
          status: { is },
          ...((repaired || !status?.is) && { requeueAfter: Date.parse(is) - ctx.now() }),
        }
      },
    }),
    plan: 'clock-jump:0',
  },

  'a Ready that outlives the Secret': {
    ...text,
    inputs: [key],
    controller: ({ repaired }) => ({
      reads: [Secret],
      resync: repaired ? '1h' : undefined,
      reconcile: async (_, ctx) =>
        (await ctx.get(Secret, 'key')) ? {} : { waiting: 'for it', requeueAfter: '1m' },
    }),
    plan: 'unnoticed:0:secrets/key:1',
  },

  'a new CA that reaches the pods only in the pass that makes it': {
    ...text,
    controller: ({ repaired }) => ({
      owns: [Secret, ConfigMap],
      async reconcile({ spec }, ctx) {
        const stored = (await ctx.get(Secret, 'ca', { live: true }))?.data.ca
        const isNew = !stored || !atob(stored).startsWith(`${spec.text}:`)
        const ca = isNew ? btoa(`${spec.text}:${crypto.randomUUID()}`) : stored
        await ctx.apply(Secret, named('ca', { data: { ca } }))
        if (isNew || repaired || !(await ctx.get(ConfigMap, 'pods')))
          await ctx.apply(ConfigMap, named('pods', { data: { trust: [...ca].reverse().join('') } }))
      },
    }),
    plan: 'edited:0:apps/a/spec.text:1+crash-after:1:secrets/ca:1',
    problem: /data.trust is as before this step/,
  },

  'an edit that waits for the next renewal': {
    ...text,
    controller: ({ repaired }) => ({
      owns: [ConfigMap],
      async reconcile({ spec, status }, ctx) {
        const left = Date.parse(status?.is) - ctx.now()
        if (repaired || !(left > 0)) await ctx.apply(ConfigMap, named('a', { data: spec }))
        const is = left > 0 ? status.is : new Date(ctx.now() + 86_400_000).toISOString()
        return { status: { is }, requeueAfter: Date.parse(is) - ctx.now() }
      },
    }),
    plan: 'edited:0:apps/a/spec.text:1',
  },

  'a size that is taken back from its autoscaler': {
    ...image,
    controller: ({ repaired }) => ({
      owns: [Deployment, HorizontalPodAutoscaler],
      async reconcile({ spec }, ctx) {
        await ctx.apply(Deployment, workload(spec.image, repaired ? {} : { replicas: 1 }))
        const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' }
        await ctx.apply(HorizontalPodAutoscaler, named('web', { spec: { scaleTargetRef, maxReplicas: 2 } }))
      },
    }),
    plan: 'annotate:0:deployments/web:1',
    problem: /spec.replicas is undone/,
  },

  'a backup that runs again once its Job is tidied away': {
    spec: { of: z.string().meta({ rules: [{ rule: 'self == oldSelf' }] }) },
    sample: { of: 'shop' },
    controller: ({ repaired }) => ({
      owns: [{ kind: Job, ready: true }],
      async reconcile(_, ctx) {
        const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'dump' }] } }
        const job = named('dump', { spec: { template } })
        await (repaired ? ctx.runJob(job) : ctx.apply(Job, job))
      },
    }),
    plan: 'delete-finished:0:jobs/dump:1',
  },

  'an id that is trusted after someone has removed its resource': {
    ...text,
    controller: ({ cloud, repaired }) => ({
      async reconcile({ status }) {
        if (!status?.is || (repaired && !(await cloud.get('a')))) await cloud.put('a', 'up')
        if (!(await cloud.get('a'))) throw new Error('Not found')
        return { status: { is: 'made' } }
      },
      finalizer: finalizer(() => cloud.remove('a')),
    }),
    plan: 'delete-outside:0:fakes.cloud.remove:1',
  },

  "a sweep that takes another owner's records": {
    ...text,
    controller: ({ cloud, repaired }) => ({
      async reconcile({ metadata, spec }) {
        const name = keyOf(metadata)
        await cloud.put(`${name}/${spec.text}`, 'up')
        for (const each of await cloud.list())
          if (each !== `${name}/${spec.text}` && (!repaired || each.startsWith(`${name}/`)))
            await cloud.remove(each)
      },
      finalizer: finalizer(({ metadata, spec }) => cloud.remove(`${keyOf(metadata)}/${spec.text}`)),
    }),
    plan: 'neighbour:0:apps/a:1',
  },

  'a name outside that two owners of one text share': {
    spec: { text: z.string(), on: z.boolean() },
    sample: { text: 'hello', on: true },
    controller: ({ cloud, repaired }) => {
      const nameOf = ({ metadata, spec }) => `${metadata.namespace}/${repaired ? metadata.name : spec.text}`
      return {
        reconcile: (app) => cloud.put(nameOf(app), app.spec.on),
        finalizer: finalizer((app) => cloud.remove(nameOf(app))),
      }
    },
    plan: 'neighbour:0:apps/a:2',
  },

  'a name outside that leaves the namespace out': {
    ...text,
    controller: ({ cloud, repaired }) => {
      const nameOf = ({ metadata }) => (repaired ? keyOf(metadata) : metadata.name)
      return {
        reconcile: (app) => cloud.put(nameOf(app), 'up'),
        finalizer: finalizer((app) => cloud.remove(nameOf(app))),
      }
    },
    plan: 'neighbour:0:apps/a:3',
  },

  "a cleanup that deletes a stranger's object by its name": {
    ...text,
    controller: ({ repaired }) => ({
      owns: [ConfigMap],
      reconcile: async (_, ctx) => void (await ctx.claim(ConfigMap, named('copy'))),
      finalizer: finalizer(async ({ metadata: { namespace } }, ctx) => {
        await (repaired ? ctx : ctx.client).delete(ConfigMap, { namespace, name: 'copy' })
      }),
    }),
    plan: 'stranger:0:configmaps/copy:1',
  },

  'an annotation whose removal is ignored': {
    ...text,
    controller: ({ repaired }) => ({
      owns: [ConfigMap],
      async reconcile({ metadata }, ctx) {
        const last = repaired ? undefined : (await ctx.child(ConfigMap, 'a'))?.data?.level
        const level = metadata.annotations?.['example.com/level'] ?? last ?? 'info'
        await ctx.apply(ConfigMap, named('a', { data: { level } }))
      },
    }),
    plan: 'edited:0:apps/a/metadata.annotations.example.com/level:1',
  },

  'a pause that has no end': {
    spec: { paused: z.boolean().optional() },
    sample: {},
    controller: ({ repaired }) => ({
      owns: [ConfigMap],
      async reconcile({ spec }, ctx) {
        const exists = await ctx.child(ConfigMap, 'a')
        if (spec.paused ? exists : !exists || repaired)
          await ctx.apply(ConfigMap, named('a', { data: { runs: String(!spec.paused) } }))
      },
    }),
    plan: 'edited:0:apps/a/spec.paused:1',
  },

  'an edit that counts as done because it came during a pause': {
    spec: { text: z.string(), paused: z.boolean() },
    sample: { text: 'hello', paused: false },
    controller: ({ cloud, repaired }) => ({
      async reconcile({ spec }) {
        if (spec.paused && repaired) return
        if (!spec.paused && (await cloud.get('seen')) !== spec.text) await cloud.put('a', spec.text)
        await cloud.put('seen', spec.text)
      },
      finalizer: finalizer(() => cloud.remove('a').then(() => cloud.remove('seen'))),
    }),
    plan: 'edit-meanwhile:0:apps/a/spec.paused:1',
  },

  'a deadline for each change that counts from the creation': {
    ...text,
    controller: ({ repaired }) => ({
      owns: [ConfigMap],
      async reconcile({ metadata, spec }, ctx) {
        const isLate = ctx.now() - Date.parse(metadata.creationTimestamp) > 86_400_000
        if (repaired || !isLate) await ctx.apply(ConfigMap, named('a', { data: spec }))
      },
    }),
    plan: 'edit-meanwhile:0:apps/a/age:1',
  },

  'a next run that an edit does not move': {
    spec: { hours: z.int().min(1) },
    sample: { hours: 24 },
    controller: ({ repaired }) => ({
      reconcile({ metadata, spec, status }) {
        const next = new Date(Date.parse(metadata.creationTimestamp) + spec.hours * 3_600_000).toISOString()
        return { status: { is: (!repaired && status?.is) || next } }
      },
    }),
    plan: 'edited:0:apps/a/spec.hours:1',
    problem: /status.is is still/,
  },

  ...Object.fromEntries(
    [
      ['is taken for one that runs', 1, (job) => !job.status?.succeeded && { waiting: 'for the Job' }],
      ['is taken for a success', 1, (job) => !job.status?.conditions && { waiting: 'for the Job' }],
      [
        'is waited for although it is deleted',
        2,
        (job) => !job?.status?.succeeded && { waiting: 'for the Job' },
      ],
    ].map(([name, nth, resultOf]) => [
      `a Job that fails or goes, and ${name}`,
      {
        ...text,
        controller: ({ repaired }) => ({
          owns: [{ kind: Job, ready: false }],
          async reconcile(_, ctx) {
            const spec = { restartPolicy: 'Never', containers: [{ name: 'main', image: 'work' }] }
            const job = await ctx.createOnce(Job, named('a', { spec: { template: { spec } } }))
            if (repaired && (!job || job.status?.conditions?.some(({ type }) => type === 'Failed')))
              return { failed: 'The Job did not finish' }
            return resultOf(job) || undefined
          },
        }),
        plan: `failing-job:0:pods:${nth}`,
      },
    ]),
  ),

  'a readiness that is looked at only once': {
    ...image,
    controller: ({ repaired }) => ({
      owns: [{ kind: Deployment, ready: false }],
      async reconcile({ spec, status }, ctx) {
        const deployment = await ctx.apply(Deployment, workload(spec.image))
        const isUp = deployment.status?.readyReplicas || (!repaired && status?.is)
        return isUp ? { status: { is: 'up' } } : { waiting: 'for a pod' }
      },
    }),
    plan: 'still-ready:0',
  },

  'a resource outside that is looked at, but only for whether it exists': {
    ...text,
    controller: ({ cloud, repaired }) => ({
      async reconcile({ spec, status }) {
        const found = await cloud.get('a')
        if (!found || (repaired ? found : status?.is) !== spec.text) await cloud.put('a', spec.text)
        return { status: { is: spec.text } }
      },
      finalizer: finalizer(() => cloud.remove('a')),
    }),
    plan: 'drift-outside:0:apps/a/spec.text:1',
  },

  'a cleanup that gives up after three tries': {
    ...text,
    controller: ({ cloud, repaired }) => {
      let tries = 0
      return {
        reconcile: () => cloud.put('a', 'up'),
        finalizer: finalizer(async () => void ((repaired || ++tries <= 3) && (await cloud.remove('a')))),
      }
    },
    plan: 'outside-outage:0',
    problem: /^leak/,
  },

  'a cleanup that reads a name from a child': {
    ...text,
    controller: ({ cloud, repaired }) => ({
      owns: [ConfigMap],
      async reconcile(_, ctx) {
        await ctx.apply(ConfigMap, named('a', { data: { id: 'a' } }))
        await cloud.put('a', 'up')
      },
      finalizer: finalizer(async (_, ctx) =>
        cloud.remove(repaired ? 'a' : (await ctx.get(ConfigMap, 'a'))?.data.id),
      ),
    }),
    plan: 'delete-foreground:0',
    problem: /^leak/,
  },

  ...Object.fromEntries(
    ['delete-child:0:secrets/login:1', 'drift:0:secrets/login/data.password:1'].map((plan) => [
      `a password that is sent only once, under ${plan}`,
      {
        ...text,
        controller: ({ cloud, repaired }) => ({
          owns: [Secret],
          async reconcile(_, ctx) {
            const stringData = { password: crypto.randomUUID() }
            const { data } = await ctx.apply(Secret, named('login', { stringData }), { initial: true })
            if (repaired || !(await cloud.get('a'))) await cloud.put('a', atob(data.password))
          },
          finalizer: finalizer(() => cloud.remove('a')),
        }),
        plan,
        problem: /differ, and agree when undisturbed/,
      },
    ]),
  ),

  "a write to a shared ConfigMap that takes others' keys away": {
    ...text,
    inputs: [given('ConfigMap', 'shared', { data: { ours: 'none' } })],
    controller: ({ repaired }) => ({
      watches: [{ kind: ConfigMap, verbs: ['patch'] }],
      reconcile: async ({ spec }, ctx) =>
        void (await ctx.patch(ConfigMap, 'shared', (map) => {
          map.data = { ...(repaired && map.data), ours: spec.text }
        })),
    }),
    plan: 'annotate:0:configmaps/shared:1',
  },

  'an input that is known by its generation, and is created anew': {
    ...text,
    inputs: [{ apiVersion: 'apps/v1', kind: 'Deployment', ...workload('web:1', { replicas: 0 }) }],
    controller: ({ repaired }) => ({
      owns: [ConfigMap],
      watches: [Deployment],
      async reconcile({ status }, ctx) {
        const { metadata, spec } = (await ctx.get(Deployment, 'web')) ?? {}
        if (!metadata) return
        if (repaired || status?.is !== metadata.generation)
          await ctx.apply(ConfigMap, named('a', { data: { size: String(spec.replicas) } }))
        return { status: { is: metadata.generation } }
      },
    }),
    plan: 'recreate:0:deployments/web:2',
  },

  'a Namespace that comes later': {
    ...text,
    inputs: [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'team', labels: { team: 'yes' } } }],
    controller: ({ cloud, repaired }) => ({
      reads: [Namespace],
      async reconcile(_, ctx) {
        await cloud.put('teams', (await ctx.list(Namespace, { selector: { team: 'yes' } })).length)
        return repaired ? { requeueAfter: '1m' } : undefined
      },
      finalizer: finalizer(() => cloud.remove('teams')),
    }),
    plan: 'late:0:namespaces/team:1',
  },

  'a flag that cannot be switched off': {
    spec: { enabled: z.boolean() },
    sample: { enabled: true },
    controller: ({ cloud, repaired }) => ({
      reconcile: ({ spec }) => cloud.put('a', { enabled: repaired ? spec.enabled : spec.enabled || true }),
      finalizer: finalizer(() => cloud.remove('a')),
    }),
    plan: 'edited:0:apps/a/spec.enabled:1',
    problem: /a.enabled is true, but apps\/a has false/,
  },

  'a good image that waits for the rollout of a bad one': {
    ...image,
    controller: ({ repaired }) => ({
      owns: [{ kind: Deployment, ready: true }],
      async reconcile({ spec }, ctx) {
        const running = await ctx.child(Deployment, 'web')
        if (running && !repaired) await ctx.ready(running)
        await ctx.apply(Deployment, workload(spec.image))
      },
    }),
    plan: 'bad-image:0:apps/a/spec.image:1',
  },

  'a digest that outlives its password': {
    ...text,
    controller: ({ repaired }) => ({
      owns: [Secret],
      async reconcile(_, ctx) {
        const stringData = { password: crypto.randomUUID() }
        const { data } = await ctx.apply(Secret, named('login', { stringData }), { initial: true })
        const last = repaired ? undefined : (await ctx.child(Secret, 'digest'))?.data?.sha
        const sha = last ?? createHash('sha256').update(data.password).digest('base64')
        await ctx.apply(Secret, named('digest', { data: { sha } }))
      },
    }),
    plan: 'delete-child:0:secrets/login:1',
    problem: /data.sha is still what the old value led to/,
  },

  'a pause that a cleanup ends, although a person began it': {
    ...text,
    inputs: [{ apiVersion: 'apps/v1', kind: 'Deployment', ...workload('web:1', { replicas: 0 }) }],
    controller: ({ repaired }) => ({
      watches: [{ kind: Deployment, verbs: ['patch'] }],
      async reconcile({ status }, ctx) {
        if (!status?.is)
          await ctx.saveStatus({ is: { paused: (await ctx.get(Deployment, 'web'))?.spec.paused } })
        await ctx.patch(Deployment, 'web', { spec: { paused: true } })
      },
      finalizer: finalizer(async ({ status }, ctx) => {
        await ctx.patch(Deployment, 'web', { spec: { paused: (repaired && status?.is?.paused) || null } })
      }),
    }),
    plan: 'stranger:0:deployments/web/spec.paused:1',
  },

  'a cluster-wide child that is named without the namespace': {
    ...text,
    controller: ({ repaired }) => ({
      owns: [{ kind: ClusterRole, byLabel: true }],
      reconcile: async ({ metadata: { namespace, name } }, ctx) =>
        void (await ctx.apply(ClusterRole, named(repaired ? `${namespace}-${name}` : name))),
    }),
    plan: 'neighbour:0:apps/a:3',
    problem: /^false-failure/,
  },

  'a member that is not told of its new volume': {
    ...text,
    controller: ({ cloud, repaired }) => ({
      owns: [PersistentVolumeClaim],
      async reconcile({ status }, ctx) {
        const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } }
        const { uid } = (await ctx.apply(PersistentVolumeClaim, named('data', { spec }))).metadata
        const known = (!repaired && status?.is) || uid
        await cloud.put('a', known === uid ? 'member' : 'alone')
        return { status: { is: known } }
      },
      finalizer: finalizer(() => cloud.remove('a')),
    }),
    plan: 'delete-child:0:persistentvolumeclaims/data:1',
  },

  'a pod that is deleted for a spec that gives no valid one': {
    spec: { image: z.string().optional() },
    sample: { image: 'web:1' },
    controller: ({ repaired }) => ({
      owns: [Pod],
      async reconcile({ spec: { image } }, ctx) {
        if (repaired && !image) return { failed: 'Give an image' }
        const pod = await ctx.child(Pod, 'web')
        if (pod?.metadata.deletionTimestamp) return { waiting: 'for the old pod' }
        if (pod && pod.spec.containers[0].image !== image) return void (await ctx.deleteChild(Pod, 'web'))
        await ctx.apply(Pod, named('web', { spec: { containers: [{ name: 'main', image }] } }))
      },
    }),
    plan: 'edited:0:apps/a/spec.image:3',
    problem: /pods\/web is deleted, and then its replacement is refused/,
  },

  'a child that changes in each reconcile, but only with one choice': {
    spec: { stamped: z.boolean() },
    sample: { stamped: false },
    controller: ({ repaired }) => ({
      owns: [ConfigMap],
      async reconcile({ metadata, spec }, ctx) {
        const stamp = repaired
          ? metadata.creationTimestamp
          : new Date(ctx.now() - (ctx.now() % 1000)).toISOString()
        await ctx.apply(ConfigMap, named('a', { data: spec.stamped ? { stamp } : {} }))
      },
    }),
    plan: 'edited:0:apps/a/spec.stamped:1',
    problem: /after a restart/,
  },

  'an old refusal that is held against a corrected value': {
    ...text,
    controller: ({ repaired }) => ({
      reconcile: ({ spec, status }) =>
        / /.test(spec.text) || (!repaired && status?.is)
          ? { failed: `${spec.text} was refused`, status: { is: 'refused' } }
          : { status: { is: undefined } },
    }),
    plan: 'bad-edit:0:apps/a/spec.text:2',
  },

  'a failure of runJob that is reported as a success': {
    ...text,
    controller: ({ repaired }) => ({
      owns: [Job],
      async reconcile(_, ctx) {
        const spec = { restartPolicy: 'Never', containers: [{ name: 'main', image: 'work' }] }
        const { status } = await ctx.runJob(named('a', { spec: { template: { spec } } }))
        if (!status?.conditions) return { waiting: 'for the Job' }
        if (repaired && !status.succeeded) return { failed: 'The Job did not finish' }
      },
    }),
    plan: 'failing-job:0:pods:1',
  },

  'a number outside that is read and not put back': {
    spec: { days: z.int().min(1) },
    sample: { days: 7 },
    controller: ({ cloud, repaired }) => ({
      async reconcile({ spec, status }) {
        const found = await cloud.get('a')
        if ((repaired || !found ? found : status?.is) !== spec.days) await cloud.put('a', spec.days)
        return { status: { is: spec.days } }
      },
      finalizer: finalizer(() => cloud.remove('a')),
    }),
    plan: 'drift-outside:0:apps/a/spec.days:1',
  },

  'revisions that are kept without end': {
    ...text,
    controller: ({ repaired }) => revisions(repaired ? 10 : Infinity),
    plan: 'edited:0:apps/a/spec.text:1',
    problem: /ConfigMap revision-1 exists/,
  },
}

const revisions = (limit) => ({
  owns: [ConfigMap],
  async reconcile({ spec }, ctx) {
    const numberOf = ({ data }) => Number(data.number)
    const all = (await ctx.list(ConfigMap, { selector: { of: 'a' }, live: true })).sort(
      (a, b) => numberOf(b) - numberOf(a),
    )
    const number = all[0]?.data.text === spec.text ? numberOf(all[0]) : all[0] ? numberOf(all[0]) + 1 : 1
    const metadata = { name: `revision-${number}`, labels: { of: 'a' } }
    await ctx.apply(ConfigMap, { metadata, data: { ...spec, number: String(number) } })
    for (const old of all.filter((each) => numberOf(each) <= number - limit))
      await ctx.deleteChild(ConfigMap, old.metadata.name)
    return { status: { is: number } }
  },
})

describe.for(Object.keys(bugs))('%s', (name) => {
  const { plan, problem = /./, ...scenario } = bugs[name]
  const faults = plan.split('+').map((each) => each.split(':')[0])

  test('is found', async () => {
    const { findings } = await check({ ...scenario, faults })
    const finding = findings.find((each) => [each.plan, ...each.otherPlans].includes(plan))
    expect(finding, JSON.stringify(findings, null, 1)).toBeDefined()
    expect(finding.problems.map(({ type, message }) => `${type}: ${message}`).join('\n')).toMatch(problem)
  })

  test('is not found once it is repaired', async () => {
    const { findings, passed } = await check({ ...scenario, faults }, true)
    expect(findings).toEqual([])
    expect(passed).not.toEqual([])
  })
})

const shards = ['red', 'blue'].map((name) => ({
  ...given('ConfigMap', name, {}),
  metadata: { name, labels: { shard: 'yes' } },
}))

const right = {
  'a constant that has the name of a flag': {
    spec: { enabled: z.boolean() },
    sample: { enabled: true },
    controller: ({ cloud }) => ({
      reconcile: ({ spec }) => cloud.put('a', { args: `--enabled=${spec.enabled}`, log: { enabled: true } }),
      finalizer: finalizer(() => cloud.remove('a')),
    }),
    faults: ['edited'],
  },

  'a Secret whose missing keys are filled in': {
    ...text,
    controller: () => ({
      owns: [Secret],
      async reconcile({ metadata }, ctx) {
        const fresh = { id: btoa(metadata.uid), password: btoa(crypto.randomUUID()) }
        await ctx.apply(Secret, named('a', { data: { ...fresh, ...(await ctx.child(Secret, 'a'))?.data } }))
      },
    }),
    faults: ['drift', 'delete-child'],
  },

  'a finalizer that outlasts the last child by label': {
    spec: { shared: z.boolean() },
    sample: { shared: false },
    controller: () => ({
      owns: [{ kind: ClusterRole, byLabel: true, prune: true }],
      reconcile: async ({ spec }, ctx) => void (spec.shared && (await ctx.apply(ClusterRole, named('a')))),
    }),
    faults: ['edited'],
  },

  'a placement that never moves': {
    ...text,
    inputs: shards,
    controller: ({ cloud }) => ({
      watches: [ConfigMap],
      async reconcile({ status }, ctx) {
        const [first] = (await ctx.list(ConfigMap, { selector: { shard: 'yes' } }))
          .map(({ metadata }) => metadata.name)
          .sort()
        const is = status?.is ?? first
        if (!is) return { waiting: 'for a shard' }
        await ctx.saveStatus({ is })
        await cloud.put(is, 'tenant')
      },
      finalizer: finalizer(({ status }) => cloud.remove(status?.is)),
    }),
    faults: ['late', 'gone', 'order', 'changed-input'],
  },

  'a failover that does not go back': {
    ...image,
    controller: () => ({
      owns: [{ kind: StatefulSet, ready: true }],
      watches: [Pod],
      async reconcile({ spec, status }, ctx) {
        await ctx.apply(StatefulSet, workload(spec.image, { replicas: 2 }))
        const ready = (await ctx.list(Pod, { selector: { app: 'web' } }))
          .filter((pod) => readinessOf(pod).state === 'Ready')
          .map(({ metadata }) => metadata.name)
        return { status: { is: ready.includes(status?.is) ? status.is : (ready.sort()[0] ?? status?.is) } }
      },
    }),
    faults: ['failing-pod', 'lost-pod', 'unready-pod', 'evicted-pod'],
  },

  'a switch between two slots': {
    ...text,
    controller: () => ({
      owns: [ConfigMap],
      async reconcile({ spec }, ctx) {
        const { slot = 'green', text: last } = (await ctx.get(ConfigMap, 'route', { live: true }))?.data ?? {}
        const next = last === spec.text ? slot : { green: 'blue', blue: 'green' }[slot]
        await ctx.apply(ConfigMap, named('route', { data: { ...spec, slot: next } }))
      },
    }),
    faults: ['edited', 'bad-edit', 'mid-edit'],
  },

  'an upgrade that waits for approval, and says so': {
    ...image,
    controller: () => ({
      reconcile: ({ spec, status }) => ({
        status: {
          is: {
            running: status?.is?.running ?? spec.image,
            pending: (status?.is?.running ?? spec.image) === spec.image ? undefined : spec.image,
          },
        },
      }),
    }),
    faults: ['edited', 'revert'],
  },

  'a pause that leaves everything as it is': {
    spec: { paused: z.boolean().optional() },
    sample: {},
    controller: () => ({
      owns: [ConfigMap],
      reconcile: async ({ spec }, ctx) => void (spec.paused || (await ctx.apply(ConfigMap, named('a')))),
    }),
    faults: ['edited', 'revert', 'edit-and-delete'],
  },

  'a request that copies its input once': {
    spec: { of: z.string().meta({ rules: [{ rule: 'self == oldSelf' }] }) },
    sample: { of: 'key' },
    inputs: [key],
    controller: ({ cloud }) => ({
      watches: [Secret],
      async reconcile(_, ctx) {
        if (await cloud.get('copy')) return
        const secret = await ctx.get(Secret, 'key')
        return secret ? cloud.put('copy', secret.data) : { waiting: 'for Secret key' }
      },
      finalizer: finalizer(() => cloud.remove('copy')),
    }),
    faults: ['changed-input', 'gone', 'late', 'unnoticed'],
  },

  'a key that is issued again after a lost reply': {
    ...text,
    controller: ({ cloud }) => ({
      owns: [Secret],
      async reconcile(_, ctx) {
        if (await ctx.get(Secret, 'login', { live: true })) return
        for (const lost of await cloud.list()) await cloud.remove(lost)
        await ctx.apply(Secret, named('login', { stringData: { id: await cloud.issue() } }))
      },
      finalizer: finalizer(async () => {
        for (const each of await cloud.list()) await cloud.remove(each)
      }),
    }),
    faults: ['lost-reply', 'crash-after', 'delete-child', 'recreate'],
  },

  'an invariant that counts on the given size': {
    spec: { size: z.int().min(0).max(5) },
    sample: { size: 2 },
    controller: () => ({
      owns: [{ kind: ConfigMap, prune: true }],
      async reconcile({ spec }, ctx) {
        for (const index of range(spec.size))
          await ctx.apply(ConfigMap, { metadata: { name: `m-${index}`, labels: { of: 'a' } } })
      },
    }),
    invariants: {
      'two at most': async ({ client }) =>
        (await client.list(ConfigMap, { selector: { of: 'a' } })).length <= 2,
    },
    faults: ['edited', 'revert', 'crash-after', 'mid-edit', 'recreate'],
  },
}

test.for(Object.keys(right))('does not accuse %s', async (name) => {
  const { findings, passed } = await check(right[name])
  expect(findings).toEqual([])
  expect(passed).not.toEqual([])
})
