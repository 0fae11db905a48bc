// Makes a SQL account with a random password. The Secret is written first and is the only truth: a person may put in a password of their own,
// a deleted Secret gets a new one, and in each case the account follows.
// After: https://github.com/mariadb-operator/mariadb-operator/blob/main/docs/sql_resources.md
import { randomUUID } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Login = defineResource({
  group: 'logins.example.com',
  version: 'v1',
  kind: 'Login',
  spec: z.object({ maxConnections: z.int().min(1).max(1000).default(10) }),
})

export const apply = [
  {
    apiVersion: 'logins.example.com/v1',
    kind: 'Login',
    metadata: { name: 'billing' },
    spec: { maxConnections: 20 },
  },
]

export function setup() {
  const accounts = new Map()
  const sql = {
    async upsert(account, password, maxConnections) {
      accounts.set(account, { password, maxConnections })
    },
    async dropIfExists(account) {
      accounts.delete(account)
    },
  }
  return { sql, state: () => Object.fromEntries(accounts) }
}

export const controllers = ({ fakes: { sql } }) =>
  defineController(Login, {
    owns: [Secret],
    finalizer: { name: 'logins.example.com/drop', cleanup: (login) => sql.dropIfExists(idOf(login)) },
    async reconcile(login, ctx) {
      const { name } = login.metadata
      const secret = await ctx.apply(
        Secret,
        { metadata: { name }, stringData: { password: randomUUID() } },
        { initial: true },
      )
      if (!secret.data?.password)
        return { failed: `Secret ${name} has no password. Add one, or delete the Secret to get a new one.` }
      await sql.upsert(
        idOf(login),
        Buffer.from(secret.data.password, 'base64').toString(),
        login.spec.maxConnections,
      )
      return { requeueAfter: '10m' }
    },
  })
