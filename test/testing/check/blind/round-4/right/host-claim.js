// Routes a host name to a backend, through one ConfigMap for each host. Whichever route gets that ConfigMap first has the
// host, and others wait until it lets go. A route that moves gives up its old host even if the new one is taken.
// After: https://github.com/openshift/router (a host is admitted for one route only)
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([a-z0-9-]*[a-z0-9])?$/)
const host = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]+([.-][a-z0-9]+)*$/)
const HostRoute = defineResource({
  group: 'routing.example.com',
  version: 'v1',
  kind: 'HostRoute',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ host, backend: label, port: z.int().min(1).max(65535) }),
})

export const apply = [
  {
    apiVersion: 'routing.example.com/v1',
    kind: 'HostRoute',
    metadata: { name: 'shop' },
    spec: { host: 'shop.example.com', backend: 'shop', port: 8080 },
  },
  {
    apiVersion: 'routing.example.com/v1',
    kind: 'HostRoute',
    metadata: { name: 'blog' },
    spec: { host: 'blog.example.com', backend: 'blog', port: 8080 },
  },
]

export const controllers = () =>
  defineController(HostRoute, {
    owns: [{ kind: ConfigMap, prune: true }],
    async reconcile({ spec: { host, backend, port } }, ctx) {
      const entry = await ctx.claim(ConfigMap, {
        metadata: { name: `route.${host}` },
        data: { host, upstream: `${backend}:${port}` },
      })
      if (!entry)
        return { waiting: { reason: 'HostAlreadyClaimed', message: `for ${host} to be free` }, prune: true }
    },
  })
