// Maps a domain to a service. Right: a domain goes to the first mapping of the namespace that claims it. Another one for the same domain waits,
// and takes over when the holder is deleted or moves to another domain, even if it must then wait for that one.
// After: https://github.com/knative/serving
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const DomainMapping = defineResource({
  group: 'domains.example.com',
  version: 'v1',
  kind: 'DomainMapping',
  spec: z.object({
    domain: z
      .string()
      .max(60)
      .regex(/^[a-z0-9]+([.-][a-z0-9]+)*$/),
    service: label,
  }),
  status: z.object({ url: z.string() }),
})

export const apply = [
  {
    apiVersion: 'domains.example.com/v1',
    kind: 'DomainMapping',
    metadata: { name: 'shop' },
    spec: { domain: 'shop.example.com', service: 'shop' },
  },
  {
    apiVersion: 'domains.example.com/v1',
    kind: 'DomainMapping',
    metadata: { name: 'blog' },
    spec: { domain: 'blog.example.com', service: 'blog' },
  },
]
export const controllers = () =>
  defineController(DomainMapping, {
    owns: [{ kind: ConfigMap, prune: true }],
    async reconcile({ spec }, ctx) {
      const route = await ctx.claim(ConfigMap, {
        metadata: { name: `route-${spec.domain}` },
        data: { domain: spec.domain, service: spec.service },
      })
      if (route) return { status: { url: `https://${spec.domain}` } }
      return {
        status: { url: undefined },
        waiting: { reason: 'DomainAlreadyClaimed', message: `${spec.domain} belongs to another mapping` },
        prune: true,
      }
    },
  })
