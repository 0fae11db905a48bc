import { defineController, defineResource, type ObjectOf } from 'evenkeel'
import { ConfigMap, Deployment, Secret } from 'evenkeel/kinds'
import { expectTypeOf } from 'vitest'
import { z } from 'zod'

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
