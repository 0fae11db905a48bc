import {
  createClient,
  defineAdmission,
  defineController,
  defineKind,
  defineResource,
  freeForm,
  type Context,
  type ControllerOptions,
  type Kind,
  type KubeObject,
  type Manifest,
  type Result,
  type StatusUpdate,
  type ManifestOf,
  type ObjectOf,
} from 'evenkeel'
import { CapacityError, probeUntilRefused, withConflictRetry } from 'evenkeel/failure'
import {
  ConfigMap,
  Deployment,
  Pod,
  Secret,
  type Container,
  type Lease,
  type LimitRange,
  type Node,
  type Volume,
} from 'evenkeel/kinds'
import { container, quantity } from 'evenkeel/schemas'
import { expectTypeOf } from 'vitest'
import { z } from 'zod'
import type { Wire } from '../src/kube/wire.js'

// Nothing here runs. The type checker reads it, and fails on an expectation that does not hold.

const Site = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Site',
  spec: z.object({ host: z.string(), replicas: z.int().default(1) }),
  status: z.object({ url: z.string() }),
})

expectTypeOf<ObjectOf<typeof Site>['spec']>().toEqualTypeOf<{ host: string; replicas: number }>()
expectTypeOf<ObjectOf<typeof Site>['metadata']['namespace']>().toEqualTypeOf<string>()

defineController(Site, {
  watches: [
    ConfigMap,
    { kind: Secret, map: (secret, sites) => sites.all().filter(({ spec }) => spec.host === secret.type) },
  ],
  async reconcile(site, ctx) {
    expectTypeOf(site.status?.url).toEqualTypeOf<string | undefined>()
    expectTypeOf((await ctx.get(ConfigMap, 'a'))?.data).toEqualTypeOf<Record<string, string> | undefined>()
    await ctx.apply(Site, { metadata: { name: 'copy' }, spec: { host: 'defaults may be left out' } })
    // @ts-expect-error a ConfigMap holds text
    await ctx.apply(ConfigMap, { metadata: { name: 'a' }, data: { port: 80 } })
    // @ts-expect-error the runtime alone keeps this field
    await ctx.saveStatus({ observedGeneration: 1 })
    return { status: { url: site.spec.host } }
  },
})

defineController(Site, {
  // @ts-expect-error the wrong type for a status field
  reconcile: () => ({ status: { url: 1 } }),
})

defineController(Deployment, {
  // @ts-expect-error no status is kept for a built-in kind
  reconcile: () => ({ status: { replicas: 1 } }),
})

// A kind's name is also the type of its objects. Times are text, and reserved words keep their names from JSON.
expectTypeOf<Pod['metadata']['namespace']>().toEqualTypeOf<string>()
expectTypeOf<Node['metadata']['namespace']>().toEqualTypeOf<string | undefined>()
expectTypeOf<NonNullable<Pod['status']>['startTime']>().toEqualTypeOf<string | undefined>()
expectTypeOf<NonNullable<Lease['spec']>['renewTime']>().toEqualTypeOf<string | undefined>()
expectTypeOf<NonNullable<LimitRange['spec']>['limits'][number]>().toHaveProperty('default')
expectTypeOf<Wire<{ _from?: Date[]; port: number }>>().toEqualTypeOf<{ from?: string[]; port: number }>()

// A field with a default is optional when written. The server's own metadata is never required.
expectTypeOf<{ metadata: { name: string }; spec: { host: string } }>().toExtend<ManifestOf<typeof Site>>()
expectTypeOf<{ metadata: { name: string }; spec: { replicas: 2 } }>().not.toExtend<ManifestOf<typeof Site>>()

export const Region = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Region',
  scope: 'Cluster',
  spec: z.object({ volumes: z.array(freeForm<Volume>()) }),
})
expectTypeOf<ObjectOf<typeof Region>['metadata']['namespace']>().toEqualTypeOf<string | undefined>()
expectTypeOf<ObjectOf<typeof Region>['spec']['volumes']>().toEqualTypeOf<Volume[]>()

defineController(Site, {
  async reconcile(_, ctx) {
    expectTypeOf(await ctx.list(Pod)).toExtend<readonly Pod[]>()
    expectTypeOf(
      (await ctx.apply(Site, { metadata: { name: 'a' }, spec: { host: 'a' } })).spec.replicas,
    ).toBeNumber()
  },
  finalizer: {
    name: 'example.com/site',
    cleanup: (site) => void expectTypeOf(site.spec.host).toBeString(),
  },
})

// Mistakes that the runtime would refuse are refused here first.
// @ts-expect-error a misspelt result field beside a right one
defineController(Site, { reconcile: () => Promise.resolve({ wating: 'x', requeueAfter: 1 }) })
// @ts-expect-error a misspelt status field beside a right one, in one branch
defineController(Site, { reconcile: ({ spec }) => (spec.host ? { status: { url: 'a', ulr: 'b' } } : {}) })

declare const ctx: Context<ObjectOf<typeof Site>>
// @ts-expect-error a child needs a name
await ctx.apply(ConfigMap, { metadata: { labels: {} } })
// @ts-expect-error so does one that is created once
await ctx.createOnce(ConfigMap, { metadata: {} })
// @ts-expect-error a misspelt field of metadata
await ctx.apply(ConfigMap, { metadata: { name: 'a', lables: {} } })
// @ts-expect-error a misspelt field of the child
await ctx.apply(ConfigMap, { metadata: { name: 'a' }, date: {} })

// Right programs compile, however their types came about.
declare const manifest: ManifestOf<typeof ConfigMap>
await ctx.apply(ConfigMap, manifest)
for (const kind of [ConfigMap, Deployment]) {
  expectTypeOf(await ctx.get(kind, 'a')).toEqualTypeOf<ConfigMap | Deployment | undefined>()
  await Promise.all([ctx.list(kind), ctx.child(kind, 'a'), ctx.apply(kind, { metadata: { name: 'a' } })])
}
defineController(Site, { reconcile: ({ status }) => ({ status: { ...status, url: 'a' } }) })
defineController(Site, { reconcile: () => JSON.parse('{}') as { waiting?: string; unused?: number } })
export function generic<T extends KubeObject, Input extends Manifest>(
  kind: Kind<T, Input>,
  given: { options: ControllerOptions<T>; status: StatusUpdate<T>; result: Result<T>; child: Input },
) {
  defineController(kind, given.options)
  defineController(kind, { reconcile: () => ({ status: given.status }) })
  defineController(kind, { reconcile: (_, own) => own.apply(kind, given.child).then(() => given.result) })
}

const Route = defineKind<{ rules: string[]; status: { live: boolean } }>({
  group: 'a.io',
  version: 'v1',
  kind: 'Route',
})
expectTypeOf((await ctx.apply(Route, { metadata: { name: 'a' }, rules: [] })).status.live).toBeBoolean()
defineController(Site, {
  owns: [{ kind: Route, ready: (route) => route.status.live, when: (old, next) => old.rules !== next.rules }],
  reconcile() {},
})
expectTypeOf(container.parse({})).toEqualTypeOf<Container>()
expectTypeOf(quantity.parse(1)).toBeString()

const client = createClient()
expectTypeOf(await client.get(Pod, 'a')).toEqualTypeOf<Pod | undefined>()
expectTypeOf(await client.list(Site)).toEqualTypeOf<ObjectOf<typeof Site>[]>()
await client.patch(Deployment, 'a', { spec: { replicas: 2, paused: null } })
// @ts-expect-error a patch is checked against the kind
await client.patch(Deployment, 'a', { spec: { replicas: 'two' } })

expectTypeOf(withConflictRetry(() => 1)).toEqualTypeOf<Promise<number>>()
expectTypeOf(probeUntilRefused(['a'], () => 'passed')).toEqualTypeOf<Promise<string | undefined>>()

declare const thrown: unknown
if (thrown instanceof CapacityError) expectTypeOf(thrown.pool).toBeString()

// Converters are typed by both schemas, and a version with no status of its own shares the stored one.
const Versioned = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Versioned',
  spec: z.object({ replicas: z.int() }),
  status: z.object({ readyReplicas: z.int() }),
  versions: {
    v1beta1: {},
    v1alpha2: {
      status: z.object({ ready: z.int() }),
      up: ({ spec, status }) => ({ spec, status: { readyReplicas: status.ready } }),
      down: ({ status }) => ({ status: { ready: status.readyReplicas } }),
    },
    v1alpha1: {
      spec: z.object({ size: z.int() }),
      up: ({ spec, status }) => ({ spec: { replicas: spec.size + (status.readyReplicas ?? 0) } }),
      down: ({ spec }) => ({ spec: { size: spec.replicas } }),
    },
  },
})
defineResource({
  ...{ group: 'example.com', version: 'v1', kind: 'Mistyped' },
  // @ts-expect-error size is a number
  versions: {
    v0: { spec: z.object({ size: z.int() }), up: () => ({}), down: () => ({ spec: { size: '1' } }) },
  },
})
defineAdmission(Versioned, {
  // @ts-expect-error admission sees only the stored version
  mutate: ({ spec }) => spec.size,
  // @ts-expect-error a denial is a message
  validate: ({ spec }, { old }) => spec.replicas === old?.spec.replicas,
})
