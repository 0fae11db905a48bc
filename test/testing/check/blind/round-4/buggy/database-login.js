// Keeps a database login, and a Secret with its name and password. Bug: the cleanup takes the login's name from that
// Secret, so if the Secret goes first, as when a namespace is deleted, the object can never finish deleting.
// After: https://github.com/db-operator/db-operator/pull/453
import { randomBytes } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const Login = defineResource({
  group: 'sql.example.com',
  version: 'v1',
  kind: 'Login',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ access: z.enum(['readOnly', 'readWrite']) }),
})

export const apply = [
  {
    apiVersion: 'sql.example.com/v1',
    kind: 'Login',
    metadata: { name: 'reports' },
    spec: { access: 'readOnly' },
  },
]

export function setup() {
  const held = new Map()
  const logins = {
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
  return { logins, state: () => structuredClone(Object.fromEntries(held)) }
}
const userOf = ({ metadata }) => `${metadata.namespace}_${metadata.name}`
const textOf = (encoded) => Buffer.from(encoded, 'base64').toString()

export const controllers = ({ fakes: { logins }, repaired }) =>
  defineController(Login, {
    owns: [Secret],
    finalizer: {
      name: 'sql.example.com/login',
      async cleanup(login, ctx) {
        const user = repaired
          ? userOf(login)
          : textOf((await ctx.get(Secret, `${login.metadata.name}-login`)).data.user)
        if (!ctx.dryRun) await logins.delete(user)
      },
    },
    async reconcile(login, ctx) {
      const name = `${login.metadata.name}-login`
      const stringData = { user: userOf(login), password: randomBytes(18).toString('hex') }
      const { data } = await ctx.apply(
        Secret,
        { metadata: { name }, stringData },
        { initial: ['stringData.password'] },
      )
      if (!data?.password)
        return { failed: `Secret ${name} has no password: set one, or delete the Secret to get a new one` }
      if (ctx.dryRun) return
      const wanted = { access: login.spec.access, password: textOf(data.password) }
      if (!isDeepStrictEqual(await logins.get(userOf(login)), wanted)) await logins.put(userOf(login), wanted)
      return { requeueAfter: '10m' }
    },
  })
