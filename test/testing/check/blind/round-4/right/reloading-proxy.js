// Runs a proxy whose pods are replaced when the data of the user's ConfigMap changes, and not when only its metadata does.
// The ConfigMap is optional: without it the proxy runs on its defaults. It is the user's, and is never written or deleted.
// After: https://github.com/stakater/Reloader
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(120)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*(:[a-z0-9][a-z0-9.-]*)?$/)
const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([a-z0-9-]*[a-z0-9])?$/)
const Gateway = defineResource({
  group: 'edge.example.com',
  version: 'v1',
  kind: 'Gateway',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ image, replicas: z.int().min(0).max(10), configMap: label }),
})

export const apply = [
  { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'edge-settings' }, data: { TIMEOUT: '30s' } },
  {
    apiVersion: 'edge.example.com/v1',
    kind: 'Gateway',
    metadata: { name: 'edge' },
    spec: { image: 'proxy:1.27', replicas: 2, configMap: 'edge-settings' },
  },
]

export const controllers = () =>
  defineController(Gateway, {
    owns: [{ kind: Deployment, ready: true }],
    watches: [ConfigMap],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const config = await ctx.get(ConfigMap, spec.configMap)
      const labels = { gateway: name }
      const containers = [
        {
          name: 'proxy',
          image: spec.image,
          envFrom: [{ configMapRef: { name: spec.configMap, optional: true } }],
        },
      ]
      const template = { metadata: { labels }, spec: { containers } }
      const deployment = {
        metadata: { name },
        spec: { replicas: spec.replicas, selector: { matchLabels: labels }, template },
      }
      await ctx.apply(Deployment, deployment, { restartOn: [config] })
    },
  })
