// Keeps a database role with a generated password. Right: the password is stored before it is used, and the Secret is the
// truth: one that is edited is pushed to the database, and one that is deleted or emptied gets a new password.
// After: https://github.com/zalando/postgres-operator
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'
import { randomUUID } from 'node:crypto'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const DbRole = defineResource({
  group: 'roles.example.com',
  version: 'v1',
  kind: 'DbRole',
  rules: [shortName],
  spec: z.object({ connectionLimit: z.int().min(1).max(100) }),
})
export const apply = [
  {
    apiVersion: 'roles.example.com/v1',
    kind: 'DbRole',
    metadata: { name: 'app' },
    spec: { connectionLimit: 10 },
  },
]
export function setup() {
  const roles = {}
  const db = {
    async upsert(key, role) {
      roles[key] = { ...role }
    },
    async drop(key) {
      delete roles[key]
    },
  }
  return { db, state: () => structuredClone(roles) }
}
export const controllers = ({ fakes: { db } }) =>
  defineController(DbRole, {
    owns: [Secret],
    finalizer: {
      name: 'roles.example.com/drop',
      cleanup: async (role) => {
        await db.drop(keyOf(role))
      },
    },
    async reconcile(role, ctx) {
      const { name } = role.metadata
      const fresh = btoa(randomUUID())
      let secret = await ctx.apply(
        Secret,
        { metadata: { name }, data: { password: fresh } },
        { initial: true },
      )
      if (!secret.data?.password) {
        await ctx.patch(Secret, name, (stored) => {
          stored.data = { ...stored.data, password: stored.data?.password || fresh }
        })
        secret = await ctx.get(Secret, name, { live: true })
        if (!secret?.data?.password) return { waiting: 'for the password', requeueAfter: '5s' }
      }
      await db.upsert(keyOf(role), {
        password: atob(secret.data.password),
        connectionLimit: role.spec.connectionLimit,
      })
      return { requeueAfter: '5m' }
    },
  })
