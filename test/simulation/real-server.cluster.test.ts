import { checkConvergence, startCluster } from 'evenkeel/testing'
import { beforeAll, expect, test } from 'vitest'
import { examples, systems } from './support/scenarios.js'

const scenarios = { ...examples, ...systems }
let cluster

// These scenarios install CRDs and reconcile cluster-scoped kinds that other tests use too.
beforeAll(async () => {
  cluster = await startCluster()
  return () => cluster.stop()
})

test.for(Object.keys(scenarios))('%s ends on the real server as it does in a simulation', async (name) => {
  const { ends, ...scenario } = scenarios[name]
  const report = await checkConvergence({
    ...scenario,
    kubeconfig: cluster.kubeconfig,
    replay: 'undisturbed',
  })
  expect([report.server, ...report.notes]).toEqual(['memory'])
  expect(report.undisturbed).toEqual(expect.arrayContaining(ends.map((end) => expect.stringMatching(end))))
})
