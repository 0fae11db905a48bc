import { expect, test } from 'vitest'
import { countUnfinished } from '../../../src/testing/check/run/unfinished.js'

const labels = { app: 'cache' }
const deploymentWithPod = (name) => [
  {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name, generation: 1 },
    spec: { replicas: 1, selector: { matchLabels: labels } },
    status: { observedGeneration: 1, replicas: 1, readyReplicas: 1, updatedReplicas: 1 },
  },
  {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      labels: { ...labels, 'pod-template-hash': 'abc' },
      ownerReferences: [{ name: `${name}-abc`, controller: true }],
    },
    status: { containerStatuses: [{ ready: true }] },
  },
]

test("Deployments with one selector do not wait for each other's pods", () => {
  const objects = ['a', 'b'].flatMap(deploymentWithPod)
  expect([objects, objects.slice(0, -1)].map((some) => countUnfinished(some, () => false))).toEqual([0, 1])
})
