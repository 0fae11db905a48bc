// Runs a search cluster's master. A new memory limit starts a new node and then removes the old one.
// Bug: the old node goes while it still holds the only vote, so no master is ever found again and the change never ends.
// After: https://github.com/elastic/cloud-on-k8s/issues/1590 (the symptom is the report's; the cause is my reading)
import { defineController, defineResource } from 'evenkeel'
import { Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const workload = (name, container, replicas = 1) => ({
  metadata: { name },
  spec: {
    replicas,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name: 'main', ...container }] } },
  },
})
const SearchCluster = defineResource({
  group: 'elastic.example.com',
  version: 'v1',
  kind: 'SearchCluster',
  rules: [shortName],
  spec: z.object({ memoryGi: z.int().min(1).max(16) }),
  status: z.object({ master: z.string() }),
})
export const apply = [
  {
    apiVersion: 'elastic.example.com/v1',
    kind: 'SearchCluster',
    metadata: { name: 'logs' },
    spec: { memoryGi: 2 },
  },
]
export function setup() {
  const voters = {}
  const search = {
    async voter(key) {
      return voters[key]
    },
    async giveVote(key, node) {
      voters[key] = node
    },
    async drop(key) {
      delete voters[key]
    },
  }
  return { search, state: () => ({ ...voters }) }
}
export const controllers = ({ fakes: { search }, repaired }) =>
  defineController(SearchCluster, {
    owns: [{ kind: Deployment, ready: true, prune: true }],
    finalizer: {
      name: 'elastic.example.com/votes',
      cleanup: async (object) => {
        await search.drop(keyOf(object))
      },
    },
    async reconcile(object, ctx) {
      const [key, { memoryGi }] = [keyOf(object), object.spec]
      const node = `${object.metadata.name}-${memoryGi}g`
      await ctx.ready(
        await ctx.apply(
          Deployment,
          workload(node, { image: 'search:7', resources: { limits: { memory: `${memoryGi}Gi` } } }),
        ),
      )
      if (repaired || !(await search.voter(key))) await search.giveVote(key, node)
      if ((await search.voter(key)) !== node)
        return { waiting: 'for a master to be found', requeueAfter: '30s', prune: true }
      return { status: { master: node } }
    },
  })
