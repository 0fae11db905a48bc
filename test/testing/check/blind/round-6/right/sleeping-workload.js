// Puts the Deployment of the same name to sleep, and wakes it when told to or when deleted. The size to return to is written on the
// Deployment in the same write that scales it to zero, so no crash can lose it.
// After: https://github.com/kube-green/kube-green
import { defineController, defineResource } from 'evenkeel'
import { Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const Nap = defineResource({
  group: 'sleepingworkload.example.com',
  version: 'v1',
  kind: 'Nap',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    asleep: z.boolean(),
  }),
})
export const apply = [
  {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'demo' },
    spec: {
      replicas: 2,
      selector: { matchLabels: { app: 'demo' } },
      template: {
        metadata: { labels: { app: 'demo' } },
        spec: { containers: [{ name: 'web', image: 'web:1' }] },
      },
    },
  },
  {
    apiVersion: 'sleepingworkload.example.com/v1',
    kind: 'Nap',
    metadata: { name: 'demo' },
    spec: { asleep: true },
  },
]
const SAVED = 'sleepingworkload.example.com/replicas'
async function settle(ctx, name, asleep) {
  const target = await ctx.get(Deployment, name, { live: true })
  if (!target) return false
  const notes = (target.metadata.annotations ??= {})
  if (asleep && target.spec.replicas > 0) {
    notes[SAVED] = String(target.spec.replicas)
    target.spec.replicas = 0
  } else if (!asleep && SAVED in notes) {
    if (target.spec.replicas === 0 && /^\d{1,6}$/.test(notes[SAVED]))
      target.spec.replicas = Number(notes[SAVED])
    delete notes[SAVED]
  } else return true
  await ctx.client.update(Deployment, target) // refused, and tried again, if it has changed since the read
  return true
}
export const controllers = () =>
  defineController(Nap, {
    watches: [{ kind: Deployment, verbs: ['update'] }],
    finalizer: {
      name: 'sleepingworkload.example.com/wake',
      async cleanup({ metadata }, ctx) {
        await settle(ctx, metadata.name, false)
      },
    },
    async reconcile({ metadata: { name }, spec }, ctx) {
      await ctx.get(Deployment, name) // so that a change to it brings us back
      if (!(await settle(ctx, name, spec.asleep))) return { waiting: `for Deployment ${name}` }
    },
  })
