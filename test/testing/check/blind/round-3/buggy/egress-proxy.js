// Routes to a private host through a proxy of its own or a shared group. Bug: moving to a group leaves the dedicated proxy running.
// After: https://github.com/tailscale/tailscale/issues/16655
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
function workload(name, replicas, container, more) {
  const labels = { 'egress-proxy.example.com/name': name }
  const template = { metadata: { labels }, spec: { containers: [{ name: 'main', ...container }] } }
  return { metadata: { name }, spec: { replicas, selector: { matchLabels: labels }, template, ...more } }
}
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const Egress = defineResource({
  group: 'egress-proxy.example.com',
  version: 'v1',
  kind: 'Egress',
  rules,
  spec: z.object({ target: label, proxyGroup: label.optional() }),
})

export const apply = [
  {
    apiVersion: 'egress-proxy.example.com/v1',
    kind: 'Egress',
    metadata: { name: 'ledger' },
    spec: { target: 'ledger' },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Egress, {
    owns: [ConfigMap, Deployment],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const via = spec.proxyGroup ? `group/${spec.proxyGroup}` : `proxy/${name}`
      if (!spec.proxyGroup)
        await ctx.apply(Deployment, workload(name, 1, { image: 'proxy:1', args: [spec.target] }))
      await ctx.apply(ConfigMap, { metadata: { name }, data: { target: spec.target, via } })
      if (repaired && spec.proxyGroup) await ctx.deleteChild(Deployment, name)
    },
  })
