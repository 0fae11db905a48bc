// Keeps an encryption key in a key service. The service never destroys a key at once, so deleting the object disables the key and
// schedules its destruction, and the key is still listed afterwards. The uid is the key's alias, so it is made once.
// After: https://github.com/aws-controllers-k8s/kms-controller
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const ManagedKey = defineResource({
  group: 'managedkey.example.com',
  version: 'v1',
  kind: 'ManagedKey',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    enabled: z.boolean().default(true),
    pendingDays: z.int().min(7).max(30).default(7),
  }),
  status: z.object({ state: z.string().optional() }),
})
export const apply = [
  {
    apiVersion: 'managedkey.example.com/v1',
    kind: 'ManagedKey',
    metadata: { name: 'demo' },
    spec: { enabled: true, pendingDays: 7 },
  },
]
export function setup() {
  const held = new Map()
  return {
    keys: {
      async describe(id) {
        return structuredClone(held.get(id))
      },
      async put(id, state) {
        held.set(id, { state })
      },
      async scheduleDeletion(id, days) {
        if (held.has(id)) held.set(id, { state: 'PendingDeletion', days })
      },
    },
    state: () => structuredClone(Object.fromEntries(held)),
  }
}
export const controllers = ({ fakes }) =>
  defineController(ManagedKey, {
    finalizer: {
      name: 'managedkey.example.com/cleanup',
      async cleanup({ metadata, spec }) {
        const key = await fakes.keys.describe(metadata.uid)
        if (key && key.state !== 'PendingDeletion')
          await fakes.keys.scheduleDeletion(metadata.uid, spec.pendingDays)
      },
    },
    async reconcile({ metadata: { uid }, spec }) {
      const state = spec.enabled ? 'Enabled' : 'Disabled'
      if ((await fakes.keys.describe(uid))?.state !== state) await fakes.keys.put(uid, state)
      return { status: { state } }
    },
  })
