// Runs a data grid with a Service in front. Bug: the Service is made only in the pass that first makes the workload, so if that one
// write fails, the grid never gets a Service.
// After: https://github.com/infinispan/infinispan-operator/issues/337
import { defineController, defineResource } from 'evenkeel'
import { Deployment, Service } from 'evenkeel/kinds'
import { z } from 'zod'

const Grid = defineResource({
  group: 'datagrid.example.com',
  version: 'v1',
  kind: 'Grid',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    replicas: z.int().min(1).max(5),
  }),
})
export const apply = [
  { apiVersion: 'datagrid.example.com/v1', kind: 'Grid', metadata: { name: 'demo' }, spec: { replicas: 2 } },
]
const workload = (name, replicas, container, pod = {}) => {
  const labels = { 'datagrid.example.com/name': name }
  return {
    replicas,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { ...pod, containers: [{ name: 'main', ...container }] } },
  }
}
export const controllers = ({ repaired }) =>
  defineController(Grid, {
    owns: [{ kind: Deployment, ready: true }, Service],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const isNew = !(await ctx.child(Deployment, name))
      const grid = workload(name, spec.replicas, { image: 'grid:14' })
      await ctx.apply(Deployment, { metadata: { name }, spec: grid })
      if (isNew || repaired) {
        await ctx.apply(Service, {
          metadata: { name },
          spec: { selector: grid.selector.matchLabels, ports: [{ name: 'grid', port: 11222 }] },
        })
      }
    },
  })
