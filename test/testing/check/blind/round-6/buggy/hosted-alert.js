// Keeps an alert in a monitoring service. Bug: the cleanup takes 'not found' for a failure, so an object whose alert has already
// gone can never be deleted.
// After: https://github.com/coralogix/coralogix-operator/issues/239
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const Alert = defineResource({
  group: 'hostedalert.example.com',
  version: 'v1',
  kind: 'Alert',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    threshold: z.int().min(1).max(100),
  }),
})
export const apply = [
  {
    apiVersion: 'hostedalert.example.com/v1',
    kind: 'Alert',
    metadata: { name: 'demo' },
    spec: { threshold: 90 },
  },
]
export function setup() {
  const held = new Map()
  return {
    monitor: {
      async put(id, alert) {
        held.set(id, alert)
      },
      async remove(id) {
        if (!held.delete(id)) throw new Error('no such alert')
      },
    },
    state: () => structuredClone(Object.fromEntries(held)),
  }
}
export const controllers = ({ fakes, repaired }) =>
  defineController(Alert, {
    finalizer: {
      name: 'hostedalert.example.com/cleanup',
      async cleanup({ metadata }) {
        try {
          await fakes.monitor.remove(metadata.uid)
        } catch (error) {
          if (!(repaired && error.message === 'no such alert')) throw error
        }
      },
    },
    async reconcile({ metadata, spec }) {
      await fakes.monitor.put(metadata.uid, { threshold: spec.threshold })
    },
  })
