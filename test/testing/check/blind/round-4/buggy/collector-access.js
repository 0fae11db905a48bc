// Gives a telemetry collector an account that may view the whole cluster. Bug: the cluster-wide binding is named after
// the collector alone, so of two collectors with one name in different namespaces only one gets its access.
// After: https://github.com/open-telemetry/opentelemetry-operator/issues/2862
import { defineController, defineResource } from 'evenkeel'
import { ClusterRoleBinding, ServiceAccount } from 'evenkeel/kinds'
import { z } from 'zod'

const Collector = defineResource({
  group: 'telemetry.example.com',
  version: 'v1',
  kind: 'Collector',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ clusterMetadata: z.boolean().default(true) }),
})

export const apply = [
  {
    apiVersion: 'telemetry.example.com/v1',
    kind: 'Collector',
    metadata: { name: 'traces' },
    spec: { clusterMetadata: true },
  },
]

export const controllers = ({ repaired }) =>
  defineController(Collector, {
    owns: [ServiceAccount, { kind: ClusterRoleBinding, byLabel: true, prune: true }],
    rules: [
      {
        apiGroups: ['rbac.authorization.k8s.io'],
        resources: ['clusterroles'],
        resourceNames: ['view'],
        verbs: ['bind'],
      },
    ],
    async reconcile({ metadata: { name, namespace }, spec }, ctx) {
      await ctx.apply(ServiceAccount, { metadata: { name: `${name}-collector` } })
      if (!spec.clusterMetadata) return
      await ctx.apply(ClusterRoleBinding, {
        metadata: { name: repaired ? `collector.${namespace}.${name}` : `collector.${name}` },
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'view' },
        subjects: [{ kind: 'ServiceAccount', name: `${name}-collector`, namespace }],
      })
    },
  })
