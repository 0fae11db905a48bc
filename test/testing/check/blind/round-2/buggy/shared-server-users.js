// Makes an application's accounts on its namespace's shared database server. It drops every account that is not on its own list, including those that others have made.
// After: https://github.com/canonical/mongodb-k8s-operator/issues/325
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const AppAccess = defineResource({
  group: 'accounts.example.com',
  version: 'v1',
  kind: 'AppAccess',
  spec: z.object({ users: z.array(label).max(10) }),
})

export const apply = [
  {
    apiVersion: 'accounts.example.com/v1',
    kind: 'AppAccess',
    metadata: { name: 'shop' },
    spec: { users: ['api', 'batch'] },
  },
]

export function setup() {
  const accounts = new Map()
  const db = {
    async list(server) {
      return [...accounts.values()].filter((a) => a.server === server).map((a) => ({ ...a }))
    },
    async put(server, user, madeBy) {
      accounts.set(`${server}:${user}`, { server, user, madeBy })
    },
    async drop(server, user) {
      accounts.delete(`${server}:${user}`)
    },
  }
  return { db, state: () => Object.fromEntries([...accounts].map(([key, a]) => [key, a.madeBy])) }
}

export const controllers = ({ fakes: { db }, repaired }) =>
  defineController(AppAccess, {
    finalizer: {
      name: 'accounts.example.com/drop',
      async cleanup({ metadata: { name, namespace } }) {
        for (const { user, madeBy } of await db.list(namespace))
          if (madeBy === name) await db.drop(namespace, user)
      },
    },
    async reconcile({ metadata: { name, namespace }, spec }) {
      const wanted = spec.users.map((user) => `${name}_${user}`)
      for (const user of wanted) await db.put(namespace, user, name)
      for (const { user, madeBy } of await db.list(namespace)) {
        if (repaired && madeBy !== name) continue
        if (!wanted.includes(user)) await db.drop(namespace, user)
      }
    },
  })
