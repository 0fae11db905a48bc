// Copies a Secret under other names, and skips names that are taken. Bug: when the source goes, it deletes every target by name, also Secrets that it never made.
// After: https://github.com/emberstack/kubernetes-reflector/issues/238
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const Mirror = defineResource({
  group: 'secret-mirror.example.com',
  version: 'v1',
  kind: 'Mirror',
  rules,
  spec: z.object({ source: label, targets: z.array(label).max(8) }),
})

export const apply = [
  { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'cert' }, stringData: { pem: 'one' } },
  {
    apiVersion: 'secret-mirror.example.com/v1',
    kind: 'Mirror',
    metadata: { name: 'cert' },
    spec: { source: 'cert', targets: ['cert-api', 'cert-ui'] },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Mirror, {
    owns: [{ kind: Secret, prune: true }],
    watches: [Secret],
    async reconcile({ metadata: { namespace }, spec }, ctx) {
      const source = await ctx.get(Secret, spec.source)
      if (!source) {
        for (const name of spec.targets)
          await (repaired ? ctx.deleteChild(Secret, name) : ctx.client.delete(Secret, { name, namespace }))
        return { waiting: `for Secret ${spec.source}`, prune: true }
      }
      const taken = []
      for (const name of new Set(spec.targets)) {
        if (
          name === spec.source ||
          !(await ctx.claim(Secret, { metadata: { name }, data: source.data ?? {} }))
        )
          taken.push(name)
      }
      if (taken.length) return { waiting: `for the names ${taken.join(', ')}`, prune: true }
    },
  })
