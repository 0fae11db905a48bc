// Runs a collector whose ConfigMap is named after its content. Old pods keep their own ConfigMap through a rollout, however long it is stuck,
// and old ConfigMaps go only once no old pod is left.
// After: https://github.com/open-telemetry/opentelemetry-operator (versioned collector ConfigMaps)
import { createHash } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const image = z
  .string()
  .max(100)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9][a-z0-9.-]*$/)
const shortName = [
  {
    rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
    message: 'the name must be a DNS label of at most 40 characters',
  },
]
const hashOf = (value) =>
  createHash('sha256')
    .update(JSON.stringify(value ?? null))
    .digest('hex')
    .slice(0, 12)
const podsOf = (app, container) => ({
  selector: { matchLabels: { app } },
  template: { metadata: { labels: { app } }, spec: { containers: [{ name: 'main', ...container }] } },
})
const Gateway = defineResource({
  group: 'pipelines.example.com',
  version: 'v1',
  kind: 'Gateway',
  rules: shortName,
  spec: z.object({
    image,
    replicas: z.int().min(1).max(5).default(1),
    exporters: z.array(label).min(1).max(5),
  }),
})

export const apply = [
  {
    apiVersion: 'pipelines.example.com/v1',
    kind: 'Gateway',
    metadata: { name: 'edge' },
    spec: { image: 'collector:1', replicas: 2, exporters: ['otlp'] },
  },
]

export const controllers = () =>
  defineController(Gateway, {
    owns: [
      { kind: ConfigMap, prune: true },
      { kind: Deployment, ready: true },
    ],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const data = { 'config.json': JSON.stringify({ exporters: spec.exporters }) }
      const config = `${name}-${hashOf(data)}`
      await ctx.apply(ConfigMap, { metadata: { name: config }, data })
      const pods = podsOf(name, { image: spec.image, volumeMounts: [{ name: 'config', mountPath: '/conf' }] })
      pods.template.spec.volumes = [{ name: 'config', configMap: { name: config } }]
      // Stopping here prunes nothing.
      await ctx.ready(
        await ctx.apply(Deployment, { metadata: { name }, spec: { replicas: spec.replicas, ...pods } }),
      )
    },
  })
