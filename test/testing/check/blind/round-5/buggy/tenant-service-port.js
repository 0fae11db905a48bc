// Gives a storage tenant a Service, which may be exposed on the nodes. A Service of the wrong type is reset and set up again.
// Bug: the check always expects ClusterIP, so an exposed Service is reset in each pass and its node port keeps changing.
// After: https://github.com/minio/operator/pull/977 and https://github.com/minio/operator/issues/968
import { defineController, defineResource } from 'evenkeel'
import { Service } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const Tenant = defineResource({
  group: 'minio.example.com',
  version: 'v1',
  kind: 'Tenant',
  rules: [shortName],
  spec: z.object({ expose: z.boolean().default(false), port: z.int().min(1).max(65535) }),
})
export const apply = [
  {
    apiVersion: 'minio.example.com/v1',
    kind: 'Tenant',
    metadata: { name: 'files' },
    spec: { expose: false, port: 9000 },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Tenant, {
    owns: [Service],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const service = (type) => ({
        metadata: { name },
        spec: { type, selector: { app: name }, ports: [{ name: 's3', port: spec.port }] },
      })
      const type = spec.expose ? 'NodePort' : 'ClusterIP'
      const expected = repaired ? type : 'ClusterIP'
      const found = await ctx.child(Service, name)
      if (found && found.spec.type !== expected) await ctx.apply(Service, service('ClusterIP'))
      await ctx.apply(Service, service(type))
      return { requeueAfter: '30s' }
    },
  })
