// Annotates a Deployment with a digest of its ConfigMap, so that its pods roll when that changes.
import { createHash } from 'node:crypto'
import { defineController } from 'evenkeel'
import { ConfigMap, Deployment } from 'evenkeel/kinds'

const configLabel = 'example.com/reload-on'

export default defineController(Deployment, {
  name: 'reloader',
  selector: configLabel,
  // Reading a watched object is enough: a change to it reconciles each Deployment that read it.
  watches: [ConfigMap],
  async reconcile(deployment, ctx) {
    const name = deployment.metadata.labels?.[configLabel]
    if (!name) return { failed: `The label ${configLabel} must name a ConfigMap` }
    const config = await ctx.get(ConfigMap, name)
    if (!config) return { waiting: `for ConfigMap ${name}` }

    const digest = createHash('sha256')
      .update(JSON.stringify([config.data, config.binaryData]))
      .digest('hex')
    await ctx.patch(Deployment, deployment, {
      spec: { template: { metadata: { annotations: { 'example.com/config-digest': digest } } } },
    })
  },
})
