// Runs the members of a replica set.
// Bug: it waits for the members to be ready before it passes on any edit, so an edit that broke them can never be taken back.
// After: https://github.com/xlab-uiuc/acto/issues/199 (a report on mongodb/mongodb-kubernetes-operator)
import { defineController, defineResource } from 'evenkeel'
import { Service, StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const image = z
  .string()
  .max(100)
  .regex(/^[a-z][a-z0-9]*:[a-z0-9][a-z0-9.-]*$/)
const workload = (name, container, replicas = 1) => ({
  metadata: { name },
  spec: {
    replicas,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name: 'main', ...container }] } },
  },
})
const MongoSet = defineResource({
  group: 'mongo.example.com',
  version: 'v1',
  kind: 'MongoSet',
  rules: [shortName],
  spec: z.object({ image, members: z.int().min(1).max(5) }),
})
export const apply = [
  {
    apiVersion: 'mongo.example.com/v1',
    kind: 'MongoSet',
    metadata: { name: 'docs' },
    spec: { image: 'mongo:6', members: 2 },
  },
]
export const controllers = ({ repaired }) =>
  defineController(MongoSet, {
    owns: [Service, { kind: StatefulSet, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      await ctx.apply(Service, {
        metadata: { name },
        spec: { clusterIP: 'None', selector: { app: name }, ports: [{ name: 'db', port: 27017 }] },
      })
      const found = await ctx.child(StatefulSet, name)
      if (found && !repaired) await ctx.ready(found)
      const set = workload(name, { image: spec.image }, spec.members)
      await ctx.apply(StatefulSet, { ...set, spec: { ...set.spec, serviceName: name } })
    },
  })
