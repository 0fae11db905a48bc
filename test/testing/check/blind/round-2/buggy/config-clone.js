// Keeps a copy of a ConfigMap for as long as the source exists. It finds copies to remove by its managed-by label, but a source's own managed-by label
// replaces that on the copy, so the copy of a Helm-made source outlives the source.
// After: https://github.com/kyverno/kyverno/issues/9718
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const shortName = [
  {
    rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
    message: 'the name must be a DNS label of at most 40 characters',
  },
]
const ClonePolicy = defineResource({
  group: 'policy.example.com',
  version: 'v1',
  kind: 'ClonePolicy',
  rules: [
    ...shortName,
    { rule: 'self.spec.source != self.metadata.name', message: 'the copy takes the name of the policy' },
  ],
  spec: z.object({ source: label }),
})
const MANAGED_BY = 'app.kubernetes.io/managed-by'

export const apply = [
  {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'proxy', labels: { [MANAGED_BY]: 'Helm' } },
    data: { host: 'proxy.example.com' },
  },
  {
    apiVersion: 'policy.example.com/v1',
    kind: 'ClonePolicy',
    metadata: { name: 'team-proxy' },
    spec: { source: 'proxy' },
  },
]

export const controllers = ({ repaired }) =>
  defineController(ClonePolicy, {
    owns: [ConfigMap],
    watches: [ConfigMap],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const source = await ctx.get(ConfigMap, spec.source)
      if (!source) {
        const copies = await ctx.list(ConfigMap, repaired ? {} : { selector: { [MANAGED_BY]: 'cloner' } })
        if (copies.some((copy) => copy.metadata.name === name)) await ctx.deleteChild(ConfigMap, name)
        return
      }
      const inherited = Object.entries(source.metadata.labels ?? {}).filter(([key]) =>
        key.startsWith('app.kubernetes.io/'),
      )
      const labels = { [MANAGED_BY]: 'cloner', ...Object.fromEntries(inherited) }
      await ctx.apply(ConfigMap, {
        metadata: { name, labels },
        data: source.data,
        binaryData: source.binaryData,
      })
    },
  })
