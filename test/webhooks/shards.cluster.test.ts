import { defineAdmission, defineController } from 'evenkeel'
import { ConfigMap, MutatingWebhookConfiguration } from 'evenkeel/kinds'
import { ManualClock } from 'evenkeel/observe'
import { faults } from 'evenkeel/testing'
import { expect, onTestFinished, test } from 'vitest'
import { loopbackWebhooks, unregisterWebhooks } from '../../src/testing/webhooks.js'
import { metric, startScene } from '../support/scene.js'
import { Widget } from '../support/widget.js'

const stamp = defineAdmission(ConfigMap, {
  name: 'stamp',
  selector: 'stamp',
  mutate: (map) => (map.data = { stamped: 'yes' }),
})

test('a sharded replica whose Leases have run out serves its webhooks, and leaves their registration to others until it leads again', async () => {
  const t = await startScene()
  const webhooks = await loopbackWebhooks(`${t.namespace}/hooks`)
  onTestFinished(() => unregisterWebhooks(t.client, webhooks))
  const clock = new ManualClock()
  const manager = await t.start([stamp, defineController(Widget, { reconcile() {} })], {
    webhooks,
    connectionClock: clock,
    leaderElection: { name: 'shop', namespace: t.namespace, shards: 2 },
    shutdownTimeout: 0,
  })
  const leases = () => metric(manager, 'leader_election_master_status')
  const stamped = () =>
    t.client
      .create(ConfigMap, { metadata: { name: 'm', labels: { stamp: '' } } }, { dryRun: true })
      .then(({ data }) => data?.stamped, String)
  await expect.poll(leases).toBe(3)
  await expect.poll(stamped).toBe('yes')

  const outage = t.proxy.inject({ resource: 'leases' }, faults.unavailable())
  await expect.poll(async () => (await clock.advance('1s'), leases())).toBe(0)
  await clock.advance('20s')
  expect(await stamped()).toBe('yes')

  // As the next leader would, if it were of another release. The CA comes back once this replica has looked.
  const name = `hooks.${t.namespace}`
  await t.client.patch(MutatingWebhookConfiguration, name, [
    { op: 'replace', path: '/webhooks/0/name', value: 'newer.example.com' },
    { op: 'remove', path: '/webhooks/0/clientConfig/caBundle' },
  ])
  const registered = async () => (await t.client.get(MutatingWebhookConfiguration, name)).webhooks[0]
  await expect
    .poll(async () => (await clock.advance('1s'), registered()))
    .toHaveProperty('clientConfig.caBundle')
  expect((await registered()).name).toBe('newer.example.com')

  // That release had the same admission for fewer objects, and was rolled back.
  await t.client.patch(MutatingWebhookConfiguration, name, [
    { op: 'replace', path: '/webhooks/0/name', value: 'stamp.evenkeel.dev' },
    { op: 'replace', path: '/webhooks/0/objectSelector', value: { matchLabels: { newer: 'yes' } } },
  ])
  await expect.poll(stamped).toBeUndefined()
  outage.remove()
  await expect.poll(async () => (await clock.advance('1s'), stamped())).toBe('yes')
})
