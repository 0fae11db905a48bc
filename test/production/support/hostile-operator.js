// The controller that hostile objects are fed to. It passes a tenant's values on in each of the usual ways.
import { defineController, defineResource, freeForm } from 'evenkeel'
import { ConfigMap, Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const group = 'hostile.example.com'

export const Part = defineResource({
  group,
  version: 'v1',
  kind: 'Part',
  spec: z.object({ values: freeForm().optional() }),
})

export const Site = defineResource({
  group,
  version: 'v1',
  kind: 'Site',
  spec: z.object({ values: freeForm().optional(), variables: z.array(z.string()).default([]) }),
})

export default defineController(Site, {
  owns: [Part, ConfigMap, Deployment],
  finalizer: { name: `${group}/cleanup`, cleanup() {} },
  async reconcile({ metadata: { name }, spec: { values, variables } }, ctx) {
    await ctx.apply(Part, { metadata: { name }, spec: { values } })
    if (variables.length === 0) return
    const labels = { site: name }
    const containers = [{ name, image: 'site', env: variables.map((name) => ({ name, value: 'on' })) }]
    const template = { metadata: { labels }, spec: { containers } }
    await ctx.apply(Deployment, {
      metadata: { name },
      spec: { replicas: 0, selector: { matchLabels: labels }, template },
    })
  },
})
