// Restarts someone's Deployment when a Secret changes; the restart stamp stays afterwards. Bug: stamping the pod template throws away its other annotations.
// After: https://github.com/1Password/onepassword-operator/issues/112
import { createHash } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Deployment, Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const fixed = (field) => field.meta({ rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] })
const sha = (text) => createHash('sha256').update(text).digest('hex')
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const Restarter = defineResource({
  group: 'restart-on-secret.example.com',
  version: 'v1',
  kind: 'Restarter',
  rules,
  spec: z.object({ deployment: fixed(label), secret: fixed(label) }),
})

export const apply = [
  { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login' }, stringData: { password: 'one' } },
  {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'web' },
    spec: {
      selector: { matchLabels: { app: 'web' } },
      template: {
        metadata: { labels: { app: 'web' }, annotations: { 'metrics.example.com/scrape': 'true' } },
        spec: { containers: [{ name: 'web', image: 'web:1' }] },
      },
    },
  },
  {
    apiVersion: 'restart-on-secret.example.com/v1',
    kind: 'Restarter',
    metadata: { name: 'web' },
    spec: { deployment: 'web', secret: 'login' },
  },
]
const markOf = (o) => `restart-on-secret.example.com/${o.metadata.name}`
export const controllers = ({ repaired }) =>
  defineController(Restarter, {
    watches: [Secret, { kind: Deployment, verbs: ['patch'] }],
    finalizer: {
      name: 'restart-on-secret.example.com/mark',
      async cleanup(o, ctx) {
        if (await ctx.get(Deployment, o.spec.deployment, { live: true }))
          await ctx.patch(Deployment, o.spec.deployment, { metadata: { annotations: { [markOf(o)]: null } } })
      },
    },
    async reconcile(o, ctx) {
      const [secret, target] = [
        await ctx.get(Secret, o.spec.secret),
        await ctx.get(Deployment, o.spec.deployment),
      ]
      if (!secret || !target) return { waiting: 'for the Secret and the Deployment' }
      const [mark, hash] = [markOf(o), sha(JSON.stringify(Object.entries(secret.data ?? {}).sort()))]
      if (target.metadata.annotations?.[mark] === hash) return
      await ctx.patch(Deployment, o.spec.deployment, (d) => {
        const [seen, pod] = [d.metadata.annotations?.[mark], d.spec.template.metadata]
        if (seen && seen !== hash) pod.annotations = { ...(repaired ? pod.annotations : {}), [mark]: hash }
        d.metadata.annotations = { ...d.metadata.annotations, [mark]: hash }
      })
    },
  })
