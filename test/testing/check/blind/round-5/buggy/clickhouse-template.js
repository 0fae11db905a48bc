// Builds an installation's settings from a shared template and its own fields.
// Bug: a template is kept in memory from its first use, so an edit of it takes effect only when the operator restarts.
// After: https://github.com/Altinity/clickhouse-operator/issues/1264
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const Installation = defineResource({
  group: 'clickhouse.example.com',
  version: 'v1',
  kind: 'Installation',
  rules: [shortName],
  spec: z.object({
    template: z
      .string()
      .max(40)
      .regex(/^[a-z][a-z0-9]*(-[a-z0-9]+)*$/),
    shards: z.int().min(1).max(8),
  }),
})
export const apply = [
  { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'common' }, data: { timezone: 'UTC' } },
  {
    apiVersion: 'clickhouse.example.com/v1',
    kind: 'Installation',
    metadata: { name: 'stats' },
    spec: { template: 'common', shards: 2 },
  },
]
export const controllers = ({ repaired }) => {
  const templates = new Map()
  return defineController(Installation, {
    owns: [ConfigMap],
    async reconcile({ metadata, spec }, ctx) {
      const [name, key] = [`${metadata.name}.settings`, `${metadata.namespace}/${spec.template}`]
      if (repaired || !templates.get(key)) templates.set(key, await ctx.get(ConfigMap, spec.template))
      const template = templates.get(key)
      if (!template) {
        await ctx.deleteChild(ConfigMap, name)
        return { waiting: `for the template ${spec.template}` }
      }
      await ctx.apply(ConfigMap, {
        metadata: { name },
        data: { ...template.data, shards: String(spec.shards) },
      })
    },
  })
}
