// Keeps a database role whose password is in a Secret that people may edit. Bug: a stored verifier is trusted, so a new password never reaches the database.
// After: https://github.com/CrunchyData/postgres-operator/pull/2834
import { createHash, randomUUID } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const key = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const sha = (text) => createHash('sha256').update(text).digest('hex')
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const DbRole = defineResource({
  group: 'role-password.example.com',
  version: 'v1',
  kind: 'DbRole',
  rules,
  spec: z.object({ connections: z.int().min(1).max(500) }),
})

export const apply = [
  {
    apiVersion: 'role-password.example.com/v1',
    kind: 'DbRole',
    metadata: { name: 'app' },
    spec: { connections: 20 },
  },
]
export function setup() {
  const held = {}
  const postgres = {
    async put(id, value) {
      held[id] = structuredClone(value)
    },
    async remove(id) {
      delete held[id]
    },
  }
  return { postgres, state: () => structuredClone(held) }
}
export const controllers = ({ fakes: { postgres }, repaired }) =>
  defineController(DbRole, {
    owns: [Secret],
    finalizer: { name: 'role-password.example.com/role', cleanup: (o) => postgres.remove(key(o)) },
    async reconcile(o, ctx) {
      const { name } = o.metadata
      const { data } = await ctx.apply(
        Secret,
        { metadata: { name }, stringData: { password: randomUUID() } },
        { initial: true },
      )
      if (!data?.password) return { waiting: `for a password in Secret ${name}` }
      const verifier = (!repaired && data.verifier) || btoa(sha(`${name}:${data.password}`))
      if (verifier !== data.verifier) await ctx.patch(Secret, name, { data: { verifier } })
      await postgres.put(key(o), { verifier, connections: o.spec.connections })
    },
  })
