// Runs storage nodes, and says in status.phase whether a new version is being rolled out.
// Bug: a node that is down is counted as one that is not yet upgraded, so a mere failure leaves the phase at Upgrade.
// After: https://github.com/pingcap/tidb-operator/pull/598 and https://github.com/pingcap/tidb-operator/issues/567 (the cause is my reading)
import { defineController, defineResource } from 'evenkeel'
import { StatefulSet } from 'evenkeel/kinds'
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
const Store = defineResource({
  group: 'tidb.example.com',
  version: 'v1',
  kind: 'Store',
  rules: [shortName],
  spec: z.object({ image, replicas: z.int().min(1).max(5) }),
  status: z.object({ phase: z.enum(['Normal', 'Upgrade']) }),
})
export const apply = [
  {
    apiVersion: 'tidb.example.com/v1',
    kind: 'Store',
    metadata: { name: 'kv' },
    spec: { image: 'tikv:3', replicas: 2 },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Store, {
    owns: [{ kind: StatefulSet, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const set = workload(name, { image: spec.image }, spec.replicas)
      const { status = {} } = await ctx.apply(StatefulSet, {
        ...set,
        spec: { ...set.spec, serviceName: name },
      })
      const upgraded = repaired
        ? (status.updatedReplicas ?? 0)
        : Math.min(status.updatedReplicas ?? 0, status.readyReplicas ?? 0)
      return { status: { phase: upgraded < (status.replicas ?? 0) ? 'Upgrade' : 'Normal' } }
    },
  })
