// Runs a notebook server. By design a stopped notebook keeps its volume and its StatefulSet, at no replicas, and the volume's size is set once and then left to people.
// After: https://github.com/kubeflow/notebooks
import { defineController, defineResource } from 'evenkeel'
import { PersistentVolumeClaim, StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(100)
  .regex(/^[a-z0-9]+([-./][a-z0-9]+)*(:[a-z0-9][-.a-z0-9]*)?$/)
const fixed = (field) => field.meta({ rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] })
function workload(name, replicas, container, more) {
  const labels = { 'stoppable-notebook.example.com/name': name }
  const template = { metadata: { labels }, spec: { containers: [{ name: 'main', ...container }] } }
  return { metadata: { name }, spec: { replicas, selector: { matchLabels: labels }, template, ...more } }
}
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const Notebook = defineResource({
  group: 'stoppable-notebook.example.com',
  version: 'v1',
  kind: 'Notebook',
  rules,
  spec: z.object({ image, stopped: z.boolean().default(false), initialGi: fixed(z.int().min(1).max(100)) }),
})

export const apply = [
  {
    apiVersion: 'stoppable-notebook.example.com/v1',
    kind: 'Notebook',
    metadata: { name: 'scratch' },
    spec: { image: 'jupyter:4', initialGi: 5 },
  },
]
export const controllers = () =>
  defineController(Notebook, {
    owns: [PersistentVolumeClaim, { kind: StatefulSet, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const size = {
        accessModes: ['ReadWriteOnce'],
        resources: { requests: { storage: `${spec.initialGi}Gi` } },
      }
      const claim = await ctx.apply(
        PersistentVolumeClaim,
        { metadata: { name }, spec: size },
        { initial: true },
      )
      const leaving = Boolean(claim.metadata.deletionTimestamp) // a claim goes only once no pod uses it
      const server = { image: spec.image, volumeMounts: [{ name: 'home', mountPath: '/home' }] }
      const set = workload(name, spec.stopped || leaving ? 0 : 1, server, { serviceName: name })
      set.spec.template.spec.volumes = [{ name: 'home', persistentVolumeClaim: { claimName: name } }]
      await ctx.apply(StatefulSet, set)
      if (leaving) return { waiting: 'for the deleted volume to go' }
    },
  })
