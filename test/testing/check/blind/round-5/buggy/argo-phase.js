// Runs two components and sums them up in status.phase.
// Bug: the step that sets the host also sets the phase, so it says Available while the components are stuck.
// After: https://github.com/argoproj-labs/argocd-operator/issues/917
import { defineController, defineResource, readinessOf } from 'evenkeel'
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
const Argo = defineResource({
  group: 'argo.example.com',
  version: 'v1',
  kind: 'Argo',
  rules: [shortName],
  spec: z.object({ image }),
  status: z.object({ phase: z.enum(['Pending', 'Available']), host: z.string() }),
})
export const apply = [
  {
    apiVersion: 'argo.example.com/v1',
    kind: 'Argo',
    metadata: { name: 'gitops' },
    spec: { image: 'argocd:2.7' },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Argo, {
    owns: [Deployment, Service],
    async reconcile({ metadata: { name, namespace }, spec }, ctx) {
      const status = { phase: 'Available' }
      for (const part of ['server', 'repo']) {
        const deployment = await ctx.apply(Deployment, workload(`${name}-${part}`, { image: spec.image }))
        if (readinessOf(deployment).state !== 'Ready') status.phase = 'Pending'
      }
      await ctx.apply(Service, {
        metadata: { name },
        spec: { selector: { app: `${name}-server` }, ports: [{ name: 'https', port: 443 }] },
      })
      status.host = `${name}.${namespace}.svc`
      if (!repaired) status.phase = 'Available'
      return status.phase === 'Available' ? { status } : { status, waiting: 'for the components' }
    },
  })
