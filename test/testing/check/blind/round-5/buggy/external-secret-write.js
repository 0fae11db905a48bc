// Copies one value from a secret store into a Secret, once for each edit.
// Bug: an error from writing the Secret is dropped, so the object says that it is synced while the Secret is missing or old.
// After: https://github.com/external-secrets/external-secrets/pull/2583
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const ExternalSecret = defineResource({
  group: 'secrets.example.com',
  version: 'v1',
  kind: 'ExternalSecret',
  rules: [shortName],
  spec: z.object({ key: z.enum(['db', 'mail', 'cache']) }),
  status: z.object({ syncedKey: z.string() }),
})
export const apply = [
  {
    apiVersion: 'secrets.example.com/v1',
    kind: 'ExternalSecret',
    metadata: { name: 'login' },
    spec: { key: 'db' },
  },
]
export function setup() {
  const values = { db: 'one', mail: 'two', cache: 'three' }
  return {
    store: {
      async read(key) {
        return values[key]
      },
    },
    state: () => ({ ...values }),
  }
}
export const controllers = ({ fakes, repaired }) =>
  defineController(ExternalSecret, {
    owns: [Secret],
    resync: 0,
    async reconcile({ metadata: { name }, spec }, ctx) {
      const value = await fakes.store.read(spec.key)
      try {
        await ctx.apply(Secret, { metadata: { name }, data: { value: btoa(value) } })
      } catch (error) {
        if (repaired) throw error
      }
      return { status: { syncedKey: spec.key } }
    },
  })
