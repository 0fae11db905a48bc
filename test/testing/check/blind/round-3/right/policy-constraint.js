// Loads a constraint into a policy engine together with its template's rule. By design it fails open: with no template the constraint is unloaded, until the template is back.
// After: https://github.com/open-policy-agent/gatekeeper
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const key = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const Constraint = defineResource({
  group: 'policy-constraint.example.com',
  version: 'v1',
  kind: 'Constraint',
  rules,
  spec: z.object({ template: label, action: z.enum(['deny', 'warn', 'dryrun']) }),
  status: z.object({ enforced: z.boolean() }).partial(),
})

export const apply = [
  {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'required-labels' },
    data: { rule: 'has(labels.team)' },
  },
  {
    apiVersion: 'policy-constraint.example.com/v1',
    kind: 'Constraint',
    metadata: { name: 'team' },
    spec: { template: 'required-labels', action: 'deny' },
  },
]
export function setup() {
  const held = {}
  const engine = {
    async put(id, value) {
      held[id] = structuredClone(value)
    },
    async remove(id) {
      delete held[id]
    },
  }
  return { engine, state: () => structuredClone(held) }
}
export const controllers = ({ fakes: { engine } }) =>
  defineController(Constraint, {
    watches: [ConfigMap],
    resync: '5m',
    finalizer: { name: 'policy-constraint.example.com/unload', cleanup: (o) => engine.remove(key(o)) },
    async reconcile(o, ctx) {
      const rule = (await ctx.get(ConfigMap, o.spec.template))?.data?.rule
      if (!rule) {
        await engine.remove(key(o))
        return { status: { enforced: false }, waiting: `for a rule in ConfigMap ${o.spec.template}` }
      }
      await engine.put(key(o), { rule, action: o.spec.action })
      return { status: { enforced: true } }
    },
  })
