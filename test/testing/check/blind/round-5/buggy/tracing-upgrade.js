// Runs a trace collector. From 1.22 on, the collector reads its Zipkin port from a variable with a new name.
// Bug: the variable is not renamed in an upgrade, so the upgraded collector no longer listens for Zipkin.
// After: https://github.com/jaegertracing/jaeger-operator/issues/1457
import { defineController, defineResource } from 'evenkeel'
import { Deployment, Service } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const workload = (name, container, replicas = 1) => ({
  metadata: { name },
  spec: {
    replicas,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name: 'main', ...container }] } },
  },
})
const Tracing = defineResource({
  group: 'jaeger.example.com',
  version: 'v1',
  kind: 'Tracing',
  rules: [shortName],
  spec: z.object({
    version: z.enum(['1.20', '1.21', '1.22', '1.23']),
    zipkinPort: z.int().min(1024).max(65535),
  }),
})
export const apply = [
  {
    apiVersion: 'jaeger.example.com/v1',
    kind: 'Tracing',
    metadata: { name: 'traces' },
    spec: { version: '1.21', zipkinPort: 9411 },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Tracing, {
    owns: [Service, { kind: Deployment, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const renamed = repaired && spec.version >= '1.22'
      const env = [
        renamed
          ? { name: 'ZIPKIN_HOST_PORT', value: `:${spec.zipkinPort}` }
          : { name: 'ZIPKIN_HTTP_PORT', value: `${spec.zipkinPort}` },
      ]
      await ctx.apply(Deployment, workload(name, { image: `collector:${spec.version}`, env }))
      await ctx.apply(Service, {
        metadata: { name },
        spec: {
          selector: { app: name },
          ports: [{ name: 'zipkin', port: 9411, targetPort: spec.zipkinPort }],
        },
      })
    },
  })
