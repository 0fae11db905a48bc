// Keeps a user in an object store, with a key from a Secret if one is named. Bug: deletion builds the whole user first, so it hangs once that Secret is gone.
// After: https://github.com/rook/rook/issues/16007
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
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
const StoreUser = defineResource({
  group: 'store-user.example.com',
  version: 'v1',
  kind: 'StoreUser',
  rules,
  spec: z.object({ maxBuckets: z.int().min(0).max(1000), keySecret: label.optional() }),
})

export const apply = [
  {
    apiVersion: 'store-user.example.com/v1',
    kind: 'StoreUser',
    metadata: { name: 'reports' },
    spec: { maxBuckets: 10 },
  },
]
export function setup() {
  const held = {}
  const gateway = {
    async put(id, value) {
      held[id] = structuredClone(value)
    },
    async remove(id) {
      delete held[id]
    },
  }
  return { gateway, state: () => structuredClone(held) }
}
async function userOf({ spec }, ctx) {
  if (!spec.keySecret) return { maxBuckets: spec.maxBuckets }
  const accessKey = (await ctx.get(Secret, spec.keySecret))?.data?.accessKey
  return accessKey ? { maxBuckets: spec.maxBuckets, accessKey } : undefined
}
export const controllers = ({ fakes: { gateway }, repaired }) =>
  defineController(StoreUser, {
    watches: [Secret],
    finalizer: {
      name: 'store-user.example.com/user',
      async cleanup(o, ctx) {
        if (!repaired && !(await userOf(o, ctx))) throw new Error('the key cannot be read')
        await gateway.remove(key(o))
      },
    },
    async reconcile(o, ctx) {
      const user = await userOf(o, ctx)
      if (!user) return { waiting: `for accessKey in Secret ${o.spec.keySecret}` }
      await gateway.put(key(o), user)
    },
  })
