// Runs a sandbox until its time, counted from the object's creation, is up. Then the workload goes and the object stays as a record.
// Raising the lifetime brings the sandbox back. Nothing but the clock and the object decides.
// After: https://github.com/kubernetes-sigs/agent-sandbox
import { defineController, defineResource } from 'evenkeel'
import { Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const Sandbox = defineResource({
  group: 'expiringsandbox.example.com',
  version: 'v1',
  kind: 'Sandbox',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    image: z
      .string()
      .max(200)
      .regex(/^[a-z0-9]+([./-][a-z0-9]+)*(:[A-Za-z0-9][A-Za-z0-9._-]*)?$/),
    lifetimeMinutes: z.int().min(1).max(10080),
  }),
  status: z.object({ phase: z.enum(['Granted', 'Expired']).optional() }),
})
export const apply = [
  {
    apiVersion: 'expiringsandbox.example.com/v1',
    kind: 'Sandbox',
    metadata: { name: 'demo' },
    spec: { image: 'shell:1', lifetimeMinutes: 120 },
  },
]
const workload = (name, replicas, container, pod = {}) => {
  const labels = { 'expiringsandbox.example.com/name': name }
  return {
    replicas,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { ...pod, containers: [{ name: 'main', ...container }] } },
  }
}
export const controllers = () =>
  defineController(Sandbox, {
    owns: [Deployment],
    async reconcile({ metadata: { name, creationTimestamp }, spec }, ctx) {
      const end = new Date(creationTimestamp).getTime() + spec.lifetimeMinutes * 60_000
      if (end <= Number(ctx.now())) {
        await ctx.deleteChild(Deployment, name)
        return { status: { phase: 'Expired' } }
      }
      await ctx.apply(Deployment, { metadata: { name }, spec: workload(name, 1, { image: spec.image }) })
      return { status: { phase: 'Granted' }, requeueAfter: Math.max(end - Number(ctx.now()), 1000) }
    },
  })
