// Applies a set of ConfigMaps, and removes those that its inventory has and the spec no longer does. Bug: the new inventory is
// stored before the removals, so a removal that fails once is forgotten.
// After: https://github.com/fluxcd/kustomize-controller/issues/1664
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const Bundle = defineResource({
  group: 'gitops.example.com',
  version: 'v1',
  kind: 'Bundle',
  rules: [shortName],
  spec: z.object({
    items: z
      .array(
        z.object({
          name: z
            .string()
            .regex(/^[a-z0-9]{1,20}$/)
            .max(20),
          content: z.string().max(1000),
        }),
      )
      .max(10)
      .meta({ listMapKeys: ['name'] }),
  }),
  status: z.object({ inventory: z.array(z.string()) }),
})

export const apply = [
  {
    apiVersion: 'gitops.example.com/v1',
    kind: 'Bundle',
    metadata: { name: 'apps' },
    spec: {
      items: [
        { name: 'web', content: 'port=80' },
        { name: 'cache', content: 'size=64' },
      ],
    },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Bundle, {
    owns: [ConfigMap],
    async reconcile({ metadata, spec, status }, ctx) {
      const nameOf = (item) => `${metadata.name}-${item.name}`
      const wanted = spec.items.map(nameOf)
      const obsolete = (status?.inventory ?? []).filter((name) => !wanted.includes(name))
      await ctx.saveStatus({ inventory: repaired ? [...wanted, ...obsolete] : wanted })
      for (const item of spec.items)
        await ctx.apply(ConfigMap, { metadata: { name: nameOf(item) }, data: { content: item.content } })
      for (const name of obsolete)
        if (await ctx.child(ConfigMap, name, { live: true })) await ctx.delete(ConfigMap, name)
      return { status: { inventory: wanted } }
    },
  })
