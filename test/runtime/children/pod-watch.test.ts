import { Deployment, Event, Pod, StatefulSet } from 'evenkeel/kinds'
import { expect, test } from 'vitest'
import { PodWatch } from '../../../src/runtime/children/pod-watch.js'
import { ManualClock } from '../../../src/observe/manual-clock.js'
import { causeOf } from '../../../src/workloads/causes.js'

const objectOf = ({ apiVersion, kind }, name: string, content = {}, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: 'n', uid: name, resourceVersion: '1', creationTimestamp: '', ...metadata },
  ...content,
})
const podOf = (kind: string, owner: string, name: string, content = {}, metadata = {}) =>
  objectOf(Pod, name, content, {
    ownerReferences: [{ kind, name: owner, uid: owner, controller: true }],
    ...metadata,
  })
const eventAbout = (kind: string, name: string, reason: string, note: string) =>
  objectOf(Event, `${name} ${reason}`, { reason, note, regarding: { kind, name, uid: name } })

/** Its watches list nothing, and then add these objects. */
async function watchOf(objects, listener = () => {}) {
  const [clock, informers, runs] = [new ManualClock(), [], []]
  function runInformer(informer, signal) {
    const added = objects.filter(({ kind }) => kind === informer.scope.kind.kind)
    const events = [
      { type: 'SYNCED', resourceVersion: '1' },
      ...added.map((object) => ({ type: 'ADDED', object })),
    ]
    informers.push(informer)
    runs.push(informer.run({ watch: () => events }, { signal }))
    return runs.at(-1)
  }
  const watch = new PodWatch({ runInformer }, { namespace: 'n', withEvents: true, clock }, listener)
  await Promise.all(runs)
  return { watch, clock, cached: informers.flatMap((informer) => informer.all()) }
}

const [web, db] = [objectOf(Deployment, 'web'), objectOf(StatefulSet, 'db')]

test('keeps little of large pods and Events, and still gives a cause', async () => {
  const long = 'x'.repeat(100_000)
  const containers = [{ name: 'app', image: 'app', args: [long] }]
  const settingUp = { spec: { nodeName: 'node', containers }, status: { phase: 'Pending' } }
  const { watch, cached } = await watchOf([
    podOf('ReplicaSet', 'web-1', 'ours', settingUp, { annotations: { long }, labels: { [long]: '' } }),
    podOf('Job', 'other', 'image', { spec: { containers: [{ name: 'app', image: long }] } }),
    podOf('Job', 'other', 'message', { status: { conditions: [{ type: 'Ready', message: long }] } }),
    objectOf(Pod, 'bare', settingUp),
    eventAbout('Pod', 'ours', 'FailedMount', 'no such Secret'),
    eventAbout('Pod', 'image', 'FailedMount', long),
    eventAbout('Pod', 'bare', 'Other', long.slice(0, 3000)),
  ])
  expect(cached).toHaveLength(7)
  expect(JSON.stringify(cached).length).toBeLessThan(3000)
  expect(causeOf(web, watch.viewOf(web), {}).message).toBe('its pod cannot be set up: no such Secret')
})

test("a pod that only claims a StatefulSet as its owner is not one of that set's", async () => {
  const names = ['db-0', 'cache-0', 'db-backup-0']
  const { watch } = await watchOf(names.map((name) => podOf('StatefulSet', 'db', name)))
  expect(watch.viewOf(db).pods.map(({ metadata }) => metadata.name)).toEqual(['db-0'])
})

test.each([
  [podOf('ReplicaSet', 'web-1', 'a'), [true, false]],
  [podOf('ReplicaSet', 'web-cache-1', 'a'), [false, false]],
  [eventAbout('ReplicaSet', 'web-1', 'FailedCreate', ''), [true, false]],
  [eventAbout('StatefulSet', 'db', 'FailedCreate', ''), [false, true]],
])('tells of a burst of changes once, and whom it concerns (%#)', async (object, expected) => {
  const heard = []
  const burst = Array.from({ length: 1000 }, (_, index) => ({
    ...object,
    metadata: { ...object.metadata, name: `n${index}` },
  }))
  const { clock } = await watchOf(burst, (concerns) => heard.push([web, db].map(concerns)))
  await clock.advance(1)
  expect(heard).toEqual([expected])
})
