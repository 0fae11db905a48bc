// Gathers every Monitor of the namespace into one server's configuration. Bug: one Monitor whose Secret has gone fails the
// whole reconcile, so no change to any other Monitor reaches the configuration.
// After: https://github.com/prometheus-operator/prometheus-operator/issues/4201
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const Monitor = defineResource({
  group: 'monitoring.example.com',
  version: 'v1',
  kind: 'Monitor',
  spec: z.object({ port: z.int().min(1).max(65535), authSecret: label.optional() }),
})
const MetricsServer = defineResource({
  group: 'monitoring.example.com',
  version: 'v1',
  kind: 'MetricsServer',
  rules: [shortName],
  spec: z.object({ intervalSeconds: z.int().min(5).max(600) }),
  status: z.object({ rejected: z.array(z.string()) }),
})

export const apply = [
  {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'billing-auth' },
    stringData: { password: 'sample' },
  },
  {
    apiVersion: 'monitoring.example.com/v1',
    kind: 'Monitor',
    metadata: { name: 'billing' },
    spec: { port: 9100, authSecret: 'billing-auth' },
  },
  {
    apiVersion: 'monitoring.example.com/v1',
    kind: 'Monitor',
    metadata: { name: 'web' },
    spec: { port: 8080 },
  },
  {
    apiVersion: 'monitoring.example.com/v1',
    kind: 'MetricsServer',
    metadata: { name: 'main' },
    spec: { intervalSeconds: 30 },
  },
]
export const controllers = ({ repaired }) => [
  defineController(Monitor, { reconcile() {} }),
  defineController(MetricsServer, {
    owns: [ConfigMap],
    watches: [Monitor, Secret],
    async reconcile({ metadata, spec }, ctx) {
      const [jobs, rejected] = [[], []]
      for (const monitor of await ctx.list(Monitor)) {
        if (monitor.spec.authSecret && !(await ctx.get(Secret, monitor.spec.authSecret))) {
          if (!repaired)
            throw new Error(
              `Secret ${monitor.spec.authSecret} of Monitor ${monitor.metadata.name} is missing`,
            )
          rejected.push(monitor.metadata.name)
        } else jobs.push({ name: monitor.metadata.name, ...monitor.spec })
      }
      await ctx.apply(ConfigMap, {
        metadata: { name: `${metadata.name}-config` },
        data: { 'config.json': JSON.stringify({ ...spec, jobs }) },
      })
      return { status: { rejected } }
    },
  }),
]
