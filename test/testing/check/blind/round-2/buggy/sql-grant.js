// Grants a privilege to the SQL account named after the object, and revokes it on deletion. Revoking a grant that is already gone is an error, which the cleanup retries for ever.
// After: https://github.com/mariadb-operator/mariadb-operator/issues/949
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Grant = defineResource({
  group: 'sql.example.com',
  version: 'v1',
  kind: 'Grant',
  spec: z.object({ database: label, privilege: z.enum(['SELECT', 'INSERT', 'ALL']) }),
})

export const apply = [
  {
    apiVersion: 'sql.example.com/v1',
    kind: 'Grant',
    metadata: { name: 'blog' },
    spec: { database: 'posts', privilege: 'SELECT' },
  },
]

export function setup() {
  const grants = new Map()
  const sql = {
    async grantOnly(account, database, privilege) {
      grants.set(account, `${privilege} ON ${database}`)
    },
    async revoke(account) {
      if (!grants.delete(account))
        throw Object.assign(new Error(`${account} holds no grant`), { errno: 1141 })
    },
  }
  return { sql, state: () => Object.fromEntries(grants) }
}

export const controllers = ({ fakes: { sql }, repaired }) =>
  defineController(Grant, {
    finalizer: {
      name: 'sql.example.com/revoke',
      async cleanup(grant) {
        try {
          await sql.revoke(idOf(grant))
        } catch (error) {
          if (!(repaired && error.errno === 1141)) throw error
        }
      },
    },
    async reconcile(grant) {
      await sql.grantOnly(idOf(grant), grant.spec.database, grant.spec.privilege)
    },
  })
