// Runs an authentication gateway and binds its account to a cluster role. Bug: the binding's name leaves the namespace out, so of
// two gateways with one name in different namespaces only one has its binding.
// After: https://github.com/Kuadrant/authorino-operator/issues/348
import { defineController, defineResource } from 'evenkeel'
import { ClusterRoleBinding, Deployment, ServiceAccount } from 'evenkeel/kinds'
import { z } from 'zod'

const AuthGateway = defineResource({
  group: 'authgateway.example.com',
  version: 'v1',
  kind: 'AuthGateway',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    replicas: z.int().min(1).max(4),
  }),
})
export const apply = [
  {
    apiVersion: 'authgateway.example.com/v1',
    kind: 'AuthGateway',
    metadata: { name: 'demo' },
    spec: { replicas: 1 },
  },
]
const workload = (name, replicas, container, pod = {}) => {
  const labels = { 'authgateway.example.com/name': name }
  return {
    replicas,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { ...pod, containers: [{ name: 'main', ...container }] } },
  }
}
export const controllers = ({ repaired }) =>
  defineController(AuthGateway, {
    owns: [ServiceAccount, Deployment, { kind: ClusterRoleBinding, byLabel: true }],
    rules: [
      {
        apiGroups: ['rbac.authorization.k8s.io'],
        resources: ['clusterroles'],
        resourceNames: ['system:auth-delegator'],
        verbs: ['bind'],
      },
    ],
    async reconcile({ metadata: { name, namespace }, spec }, ctx) {
      const serviceAccountName = `gateway-${name}`
      await ctx.apply(ServiceAccount, { metadata: { name: serviceAccountName } })
      await ctx.apply(ClusterRoleBinding, {
        metadata: { name: repaired ? `gateway.${namespace}.${name}` : `gateway.${name}` },
        roleRef: {
          apiGroup: 'rbac.authorization.k8s.io',
          kind: 'ClusterRole',
          name: 'system:auth-delegator',
        },
        subjects: [{ kind: 'ServiceAccount', name: serviceAccountName, namespace }],
      })
      await ctx.apply(Deployment, {
        metadata: { name },
        spec: workload(name, spec.replicas, { image: 'gateway:2' }, { serviceAccountName }),
      })
    },
  })
