// Keeps leased database credentials in a Secret, and renews the lease twice a day. Between renewals it does nothing, so a Secret that is deleted stays missing for hours.
// After: https://github.com/hashicorp/vault-secrets-operator/issues/228
import { createHash } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const fixed = { rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] }
const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const hashOf = (value) =>
  createHash('sha256')
    .update(JSON.stringify(value ?? null))
    .digest('hex')
    .slice(0, 12)
const DynamicSecret = defineResource({
  group: 'leases.example.com',
  version: 'v1',
  kind: 'DynamicSecret',
  spec: z.object({ role: label.meta(fixed) }),
  status: z.object({ renewAt: z.string(), digest: z.string() }),
})

export const apply = [
  {
    apiVersion: 'leases.example.com/v1',
    kind: 'DynamicSecret',
    metadata: { name: 'db-login' },
    spec: { role: 'reader' },
  },
]

export function setup() {
  const leases = new Map()
  const vault = {
    /** Starts the holder's lease, or extends the one that it has. */
    async lease(holder, role) {
      if (!leases.has(holder)) leases.set(holder, { username: `v-${role}`, password: hashOf([holder, role]) })
      return { ...leases.get(holder) }
    },
    async revoke(holder) {
      leases.delete(holder)
    },
  }
  return { vault, state: () => Object.fromEntries(leases) }
}
const HALF_DAY = 12 * 3600_000
const digestOf = (secret) => hashOf([secret?.data?.username, secret?.data?.password])

export const controllers = ({ fakes: { vault }, repaired }) =>
  defineController(DynamicSecret, {
    owns: [Secret],
    finalizer: { name: 'leases.example.com/revoke', cleanup: (object) => vault.revoke(idOf(object)) },
    async reconcile(object, ctx) {
      const {
        metadata: { name },
        spec,
        status,
      } = object
      const left = Date.parse(status?.renewAt ?? '') - +ctx.now()
      const intact = !repaired || digestOf(await ctx.child(Secret, name)) === status?.digest
      if (left > 0 && intact) return { requeueAfter: left }
      const secret = await ctx.apply(Secret, {
        metadata: { name },
        stringData: await vault.lease(idOf(object), spec.role),
      })
      return {
        status: { renewAt: new Date(+ctx.now() + HALF_DAY).toISOString(), digest: digestOf(secret) },
        requeueAfter: HALF_DAY,
      }
    },
  })
