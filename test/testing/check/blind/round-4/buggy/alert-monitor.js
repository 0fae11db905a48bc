// Keeps an alert in a monitoring service. Bug: if the service fails the deletion, the error is only logged and the
// object goes, which leaves the alert behind for good.
// After: https://github.com/DataDog/datadog-operator/pull/2919
import { isDeepStrictEqual } from 'node:util'
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Monitor = defineResource({
  group: 'alerts.example.com',
  version: 'v1',
  kind: 'Monitor',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ query: z.string().min(1).max(200), threshold: z.int().min(0).max(100000) }),
})

export const apply = [
  {
    apiVersion: 'alerts.example.com/v1',
    kind: 'Monitor',
    metadata: { name: 'errors' },
    spec: { query: 'sum(errors)', threshold: 5 },
  },
]

export function setup() {
  const held = new Map()
  const alerts = {
    async get(key) {
      return structuredClone(held.get(key))
    },
    async put(key, value) {
      held.set(key, structuredClone(value))
    },
    async delete(key) {
      held.delete(key)
    },
  }
  return { alerts, state: () => structuredClone(Object.fromEntries(held)) }
}

export const controllers = ({ fakes: { alerts }, repaired }) =>
  defineController(Monitor, {
    finalizer: {
      name: 'alerts.example.com/monitor',
      async cleanup(monitor, ctx) {
        try {
          if (!ctx.dryRun) await alerts.delete(keyOf(monitor))
        } catch (error) {
          if (repaired) throw error
          ctx.event('DeleteFailed', String(error), { type: 'Warning' })
        }
      },
    },
    async reconcile(monitor, ctx) {
      if (ctx.dryRun) return
      if (!isDeepStrictEqual(await alerts.get(keyOf(monitor)), monitor.spec))
        await alerts.put(keyOf(monitor), monitor.spec)
      return { requeueAfter: '10m' }
    },
  })
