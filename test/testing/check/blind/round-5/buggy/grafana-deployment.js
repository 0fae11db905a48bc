// Runs a dashboard server.
// Bug: events of the Deployment never reach the controller, so one that is deleted by hand is not made again until a restart.
// After: https://github.com/grafana/grafana-operator/issues/1573
import { defineController, defineResource } from 'evenkeel'
import { Deployment, Service } from 'evenkeel/kinds'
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
const Grafana = defineResource({
  group: 'grafana.example.com',
  version: 'v1',
  kind: 'Grafana',
  rules: [shortName],
  spec: z.object({ image, replicas: z.int().min(0).max(4).default(1) }),
})
export const apply = [
  {
    apiVersion: 'grafana.example.com/v1',
    kind: 'Grafana',
    metadata: { name: 'boards' },
    spec: { image: 'grafana:11', replicas: 1 },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Grafana, {
    owns: repaired ? [Service, Deployment] : [Service],
    rules: [{ apiGroups: ['apps'], resources: ['deployments'], verbs: ['get', 'create', 'patch'] }],
    resync: 0,
    async reconcile({ metadata: { name }, spec }, ctx) {
      await ctx.apply(Service, {
        metadata: { name },
        spec: { selector: { app: name }, ports: [{ name: 'http', port: 3000 }] },
      })
      await ctx.apply(Deployment, workload(name, { image: spec.image }, spec.replicas))
    },
  })
