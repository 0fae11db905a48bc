import { expect, test } from 'vitest'
import { createAgentControllers } from '../../../src/agents/index.js'
import { manifestsFor } from '../../../src/cli/manifests/objects.js'
import { defineAdmission, defineController, type ManagerOptions } from '../../../src/index.js'
import { ConfigMap, Secret } from '../../../src/kube/kinds.js'
import { realSources } from '../../../src/kube/real-world.js'
import { createNotebookControllers } from '../../../src/notebooks/index.js'
import { placeOf } from '../../../src/runtime/manager/options.js'

const reconcile = () => {}
const maps = defineController(ConfigMap, { name: 'Shop.Maps', reconcile })
const secrets = defineController(Secret, { reconcile })
const admission = defineAdmission(ConfigMap, { validate() {} })
const agents = createAgentControllers({ env: {} })
const notebooks = createNotebookControllers({ env: {} })
const agentsName = 'evenkeel-agent-agentprovider-agentrun-agentrun-job-implementationspec'

const place = (
  controllers: ManagerOptions['controllers'],
  leaderElection: ManagerOptions['leaderElection'],
) => placeOf({ controllers, leaderElection }, 'home', realSources())

test.each([
  ['evenkeel-shop-maps', [maps]],
  ['evenkeel-shop-maps', [maps, admission]],
  ['evenkeel-webhooks', [admission]],
  [agentsName, agents],
  ['evenkeel-notebookvalidationjob', notebooks],
  [`${agentsName}-notebookvalidationjob`, [...agents, ...notebooks]],
  [`${agentsName}-notebookvalidationjob`, [...notebooks, ...agents]],
])('the default Lease is still %s', (name, controllers) => {
  expect(place(controllers, true).election?.lease).toEqual({ namespace: 'home', name })
})

test.each([
  ['a second controller', [maps, secrets], true],
  ['a second controller, with shards', [maps, secrets], { shards: 2 }],
  ['a controller beside the agents', [...agents, maps], true],
  ['a controller beside the notebooks', [...notebooks, maps], true],
])('%s needs a name, and the refusal suggests none', (_, controllers, election) => {
  expect(() => place(controllers, election)).toThrow(/the Lease that it holds.*kubectl get leases/)
  expect(() => place(controllers, election)).not.toThrow(/evenkeel-/)
})

test('with a name, the Lease and the webhooks stay put as controllers come and go', () => {
  const places = [[maps], [maps, secrets], [secrets]].map((each) =>
    place([...each, admission], { name: 'shop' }),
  )
  expect(
    places.map(({ election, site }) => [election?.lease.name, site?.configuration, site?.secret]),
  ).toEqual(Array(3).fill(['shop', 'shop.home', 'shop-webhook-tls']))
})

test('without an election, several controllers need no name, and their webhooks keep theirs', () => {
  expect(place([maps, secrets, admission], false)).toMatchObject({
    election: undefined,
    site: { service: { namespace: 'home', name: 'evenkeel-secret-shop-maps' } },
  })
})

test.each([
  ['evenkeel-secret-shop-maps', [maps, secrets]],
  [agentsName, agents],
  [`${agentsName}-shop-maps`, [...agents, maps]],
])('the service account is still %s', (name, controllers) => {
  expect(manifestsFor(controllers, { namespace: 'home', leaderElection: true })).toContainEqual(
    expect.objectContaining({ kind: 'ServiceAccount', metadata: expect.objectContaining({ name }) }),
  )
})

test('a controller that was left out of the default names is refused, with the names to pin', () => {
  expect(() => defineController(Secret, { reconcile, inLeaseName: false })).toThrow(
    /"inLeaseName".*--leader-election-id, --webhook-service, and --name/,
  )
})
