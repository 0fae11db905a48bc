// Puts a ConfigMap into every namespace of a team. Bug: it looks only at the namespaces that match now, so one that has left the
// team keeps its copy.
// After: https://github.com/eryalito/kubensync-operator/issues/59
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Namespace } from 'evenkeel/kinds'
import { z } from 'zod'

const TeamDefault = defineResource({
  group: 'teamdefaults.example.com',
  version: 'v1',
  kind: 'TeamDefault',
  scope: 'Cluster',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    team: z
      .string()
      .max(40)
      .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/),
    proxy: z.string().max(200),
  }),
  status: z.object({ namespaces: z.int().optional() }),
})
export const apply = [
  { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop-dev', labels: { team: 'shop' } } },
  {
    apiVersion: 'teamdefaults.example.com/v1',
    kind: 'TeamDefault',
    metadata: { name: 'demo' },
    spec: { team: 'shop', proxy: 'proxy.internal:3128' },
  },
]
export const controllers = ({ repaired }) =>
  defineController(TeamDefault, {
    owns: [{ kind: ConfigMap, prune: true }],
    watches: [Namespace],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const members = (await ctx.list(Namespace)).filter(
        ({ metadata }) => metadata.labels?.team === spec.team && !metadata.deletionTimestamp,
      )
      for (const member of members) {
        await ctx.apply(ConfigMap, {
          metadata: { name: `defaults-${name}`, namespace: member.metadata.name },
          data: { proxy: spec.proxy },
        })
      }
      return { status: { namespaces: members.length }, prune: Boolean(repaired) }
    },
  })
