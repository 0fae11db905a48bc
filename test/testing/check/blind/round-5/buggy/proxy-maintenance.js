// Registers a database server with a proxy. Where spec.maintenance is left out, the flag belongs to the proxy's administrator.
// Bug: a missing field is taken for false, so a server that an administrator put into maintenance comes out of it by itself.
// After: https://github.com/mariadb-operator/mariadb-operator/issues/1194 (the cause is my reading)
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Backend = defineResource({
  group: 'mariadb.example.com',
  version: 'v1',
  kind: 'Backend',
  rules: [shortName],
  spec: z.object({ port: z.int().min(1).max(65535), maintenance: z.boolean().optional() }),
})
export const apply = [
  {
    apiVersion: 'mariadb.example.com/v1',
    kind: 'Backend',
    metadata: { name: 'replica' },
    spec: { port: 3306 },
  },
]
export function setup() {
  const servers = {}
  const proxy = {
    async register(key, port) {
      servers[key] = { maintenance: false, ...servers[key], port }
    },
    async setMaintenance(key, on) {
      if (servers[key]) servers[key].maintenance = on
    },
    async remove(key) {
      delete servers[key]
    },
  }
  return { proxy, state: () => structuredClone(servers) }
}
export const controllers = ({ fakes: { proxy }, repaired }) =>
  defineController(Backend, {
    finalizer: {
      name: 'mariadb.example.com/proxy',
      cleanup: async (object) => {
        await proxy.remove(keyOf(object))
      },
    },
    async reconcile(object) {
      const { port, maintenance } = object.spec
      await proxy.register(keyOf(object), port)
      if (maintenance !== undefined || !repaired)
        await proxy.setMaintenance(keyOf(object), maintenance ?? false)
      return { requeueAfter: '1m' }
    },
  })
