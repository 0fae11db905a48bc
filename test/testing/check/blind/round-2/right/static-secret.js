// Copies a value from a vault into a Secret, and looks again every five minutes. If the path is empty or the vault is away, the last good Secret stays,
// so that running applications go on, and the object says that it is not ready. The vault's content is not the controller's, and is never changed.
// After: https://developer.hashicorp.com/vault/docs/deploy/kubernetes/vso/sources/vault
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const StaticSecret = defineResource({
  group: 'kv.example.com',
  version: 'v1',
  kind: 'StaticSecret',
  spec: z.object({ path: label }),
  status: z.object({ version: z.int() }),
})

export const apply = [
  {
    apiVersion: 'kv.example.com/v1',
    kind: 'StaticSecret',
    metadata: { name: 'mailer' },
    spec: { path: 'smtp' },
  },
]

export function setup() {
  const entries = new Map([
    ['smtp', { version: 1, value: 'sample-one' }],
    ['payments', { version: 4, value: 'sample-two' }],
  ])
  const vault = {
    async read(path) {
      return structuredClone(entries.get(path))
    },
  }
  return { vault, state: () => Object.fromEntries(entries) }
}

export const controllers = ({ fakes: { vault } }) =>
  defineController(StaticSecret, {
    owns: [Secret],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const entry = await vault.read(spec.path)
      if (!entry) return { waiting: `for a value at ${spec.path}`, requeueAfter: '1m' }
      await ctx.apply(Secret, {
        metadata: { name },
        data: { value: Buffer.from(entry.value).toString('base64') },
      })
      return { status: { version: entry.version }, requeueAfter: '5m' }
    },
  })
