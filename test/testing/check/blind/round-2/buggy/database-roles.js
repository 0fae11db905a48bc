// Keeps the custom roles of a document database. It only creates and updates roles, so one that is renamed or taken off the list stays in the database.
// After: https://github.com/percona/percona-server-mongodb-operator/issues/2150
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const role = z.object({ name: label, access: z.enum(['read', 'readWrite']) })
const Database = defineResource({
  group: 'docs.example.com',
  version: 'v1',
  kind: 'Database',
  spec: z.object({
    roles: z
      .array(role)
      .max(20)
      .meta({ listMapKeys: ['name'] }),
  }),
})

export const apply = [
  {
    apiVersion: 'docs.example.com/v1',
    kind: 'Database',
    metadata: { name: 'shop' },
    spec: {
      roles: [
        { name: 'reports', access: 'read' },
        { name: 'orders', access: 'readWrite' },
      ],
    },
  },
]

export function setup() {
  const databases = new Map()
  const server = {
    async roles(db) {
      return [...(databases.get(db)?.keys() ?? [])]
    },
    async putRole(db, name, access) {
      databases.set(db, (databases.get(db) ?? new Map()).set(name, access))
    },
    async dropRole(db, name) {
      databases.get(db)?.delete(name)
    },
    async dropDatabase(db) {
      databases.delete(db)
    },
  }
  return {
    server,
    state: () =>
      Object.fromEntries(
        [...databases]
          .filter(([, roles]) => roles.size)
          .map(([db, roles]) => [db, Object.fromEntries(roles)]),
      ),
  }
}

export const controllers = ({ fakes: { server }, repaired }) =>
  defineController(Database, {
    finalizer: { name: 'docs.example.com/drop', cleanup: (db) => server.dropDatabase(idOf(db)) },
    async reconcile(db) {
      for (const { name, access } of db.spec.roles) await server.putRole(idOf(db), name, access)
      const unwanted = (await server.roles(idOf(db))).filter(
        (name) => !db.spec.roles.some((r) => r.name === name),
      )
      if (repaired) for (const name of unwanted) await server.dropRole(idOf(db), name)
    },
  })
