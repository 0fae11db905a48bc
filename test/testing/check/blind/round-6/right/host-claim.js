// Routes a host name to a backend. The first object to claim a host has it, and any other waits until the holder is deleted or moves
// on. So which of two rivals wins depends on their order, as intended.
// After: https://github.com/openshift/router
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

const HostRoute = defineResource({
  group: 'hostclaim.example.com',
  version: 'v1',
  kind: 'HostRoute',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    host: z
      .string()
      .max(40)
      .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/),
    backend: z
      .string()
      .max(40)
      .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/),
  }),
  status: z.object({ admitted: z.boolean().optional() }),
})
export const apply = [
  {
    apiVersion: 'hostclaim.example.com/v1',
    kind: 'HostRoute',
    metadata: { name: 'demo' },
    spec: { host: 'shop', backend: 'storefront' },
  },
]
export const controllers = () =>
  defineController(HostRoute, {
    owns: [{ kind: ConfigMap, prune: true }],
    async reconcile({ spec }, ctx) {
      const entry = await ctx.claim(ConfigMap, {
        metadata: { name: `host-${spec.host}` },
        data: { backend: spec.backend },
      })
      // A loser lets go of its former host too, so two routes can swap hosts.
      if (!entry)
        return {
          waiting: { reason: 'HostTaken', message: `another route has ${spec.host}` },
          status: { admitted: false },
          prune: true,
        }
      return { status: { admitted: true } }
    },
  })
