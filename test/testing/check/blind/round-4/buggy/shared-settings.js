// Copies settings into every namespace of a team. Bug: it hears only of namespaces that are created or deleted, so one
// that gets the team's label later gets no copy until the operator restarts.
// After: https://github.com/mittwald/kubernetes-replicator/issues/93
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Namespace } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([a-z0-9-]*[a-z0-9])?$/)
const SharedSetting = defineResource({
  group: 'sync.example.com',
  version: 'v1',
  kind: 'SharedSetting',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  scope: 'Cluster',
  spec: z.object({ team: label, proxy: z.string().min(1).max(200) }),
})

export const apply = [
  { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels: { team: 'retail' } } },
  { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'billing', labels: { team: 'finance' } } },
  {
    apiVersion: 'sync.example.com/v1',
    kind: 'SharedSetting',
    metadata: { name: 'egress' },
    spec: { team: 'retail', proxy: 'proxy.example.com:3128' },
  },
]

export const controllers = ({ repaired }) =>
  defineController(SharedSetting, {
    owns: [{ kind: ConfigMap, prune: true }],
    watches: [{ kind: Namespace, when: () => Boolean(repaired) }],
    resync: 0,
    async reconcile({ metadata: { name }, spec }, ctx) {
      const occupied = []
      for (const { metadata } of await ctx.list(Namespace)) {
        if (metadata.labels?.team !== spec.team || metadata.deletionTimestamp) continue
        const copy = {
          metadata: { name: `shared-${name}`, namespace: metadata.name },
          data: { proxy: spec.proxy },
        }
        if (!(await ctx.claim(ConfigMap, copy))) occupied.push(metadata.name)
      }
      if (occupied.length)
        return { waiting: `for the name to be free in ${occupied.join(', ')}`, prune: true }
    },
  })
