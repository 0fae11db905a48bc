// Lets a group view a namespace for a limited time. The start is stored before access is given, so no restart extends
// it. The binding goes at the end while the object stays as a record, and a longer duration brings it back.
// After: https://github.com/gocardless/theatre (consoles, whose bindings last for a timeout)
import { defineController, defineResource } from 'evenkeel'
import { RoleBinding } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([a-z0-9-]*[a-z0-9])?$/)
const AccessGrant = defineResource({
  group: 'access.example.com',
  version: 'v1',
  kind: 'AccessGrant',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ group: label, minutes: z.int().min(1).max(1440) }),
  status: z.object({ startedAt: z.string().optional(), phase: z.enum(['Active', 'Expired']).optional() }),
})

export const apply = [
  {
    apiVersion: 'access.example.com/v1',
    kind: 'AccessGrant',
    metadata: { name: 'incident' },
    spec: { group: 'on-call', minutes: 60 },
  },
]
const apiGroup = 'rbac.authorization.k8s.io'

export const controllers = () =>
  defineController(AccessGrant, {
    owns: [RoleBinding],
    rules: [{ apiGroups: [apiGroup], resources: ['clusterroles'], resourceNames: ['view'], verbs: ['bind'] }],
    async reconcile({ metadata, spec, status }, ctx) {
      const name = `${metadata.name}-grant`
      const startedAt = status?.startedAt ?? new Date(ctx.now()).toISOString()
      if (!status?.startedAt) await ctx.saveStatus({ startedAt })
      const left = () => Date.parse(startedAt) + spec.minutes * 60_000 - Number(ctx.now())
      if (left() <= 0) {
        await ctx.deleteChild(RoleBinding, name)
        return { status: { phase: 'Expired' } }
      }
      const subjects = [{ apiGroup, kind: 'Group', name: spec.group }]
      await ctx.apply(RoleBinding, {
        metadata: { name },
        roleRef: { apiGroup, kind: 'ClusterRole', name: 'view' },
        subjects,
      })
      return { status: { phase: 'Active' }, requeueAfter: Math.max(left(), 0) }
    },
  })
