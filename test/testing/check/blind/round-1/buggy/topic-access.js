// Grants a user access to topics in one of the known clusters. Bug: it only ever looks at the cluster that the spec names now,
// so moving the user leaves its grants in the old cluster, also after its deletion.
// After: https://github.com/strimzi/strimzi-kafka-operator/issues/8466
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const CLUSTERS = ['blue', 'green']
const TopicUser = defineResource({
  group: 'access.example.com',
  version: 'v1',
  kind: 'TopicUser',
  spec: z.object({ cluster: z.enum(CLUSTERS), topics: z.array(label).min(1).max(10) }),
})

export const apply = [
  {
    apiVersion: 'access.example.com/v1',
    kind: 'TopicUser',
    metadata: { name: 'reports' },
    spec: { cluster: 'blue', topics: ['orders'] },
  },
]
export function setup() {
  const grants = new Map()
  const admin = {
    async grant(cluster, user, topics) {
      grants.set(`${cluster}:${user}`, [...topics])
    },
    async revoke(cluster, user) {
      grants.delete(`${cluster}:${user}`)
    },
  }
  return { admin, state: () => structuredClone(Object.fromEntries(grants)) }
}
export const controllers = ({ fakes: { admin }, repaired }) => {
  const clustersOf = (user) => (repaired ? CLUSTERS : [user.spec.cluster])
  return defineController(TopicUser, {
    finalizer: {
      name: 'access.example.com/grants',
      async cleanup(user) {
        for (const cluster of clustersOf(user)) await admin.revoke(cluster, idOf(user))
      },
    },
    async reconcile(user) {
      for (const cluster of clustersOf(user)) {
        if (cluster === user.spec.cluster) await admin.grant(cluster, idOf(user), user.spec.topics)
        else await admin.revoke(cluster, idOf(user))
      }
      return { requeueAfter: '10m' }
    },
  })
}
