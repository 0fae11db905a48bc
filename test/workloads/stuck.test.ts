import { expect, test } from 'vitest'
import { causeOf } from '../../src/workloads/causes.js'
import { cannotStart, stuckPodsOf } from '../../src/workloads/stuck.js'

const at = (second: number) => `2030-01-01T00:00:${String(second).padStart(2, '0')}Z`
const container = (name: string, state: object) => ({ name, restartCount: 0, state })
const unpullable = container('app', { waiting: { reason: 'ErrImagePull' } })
const running = (ready: string, since: number) => ({
  phase: 'Running',
  startTime: at(0),
  conditions: [{ type: 'Ready', status: ready, lastTransitionTime: at(since) }],
})
const statuses = {
  ready: running('True', 5),
  recovering: running('False', 30),
  neverReady: running('False', 0),
  pending: { phase: 'Pending' },
  broken: { phase: 'Pending', containerStatuses: [unpullable] },
}
const view = (pods, warnings = []) => ({ pods, warningsAbout: () => warnings })

/** Each pod is given as `revision status`. */
const podsOf = (...pods: string[]) =>
  pods.map((pod, index) => {
    const [revision, status, deletionTimestamp] = pod.split(' ')
    const labels = { 'controller-revision-hash': revision }
    const metadata = { name: `db-${index}`, labels, deletionTimestamp, creationTimestamp: at(10) }
    return { metadata, status: statuses[status] }
  })

const statefulSet = (spec = {}, status = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'StatefulSet',
  metadata: { generation: 3 },
  spec: { replicas: 2, ...spec },
  status: {
    observedGeneration: 3,
    currentRevision: 'old',
    updateRevision: 'new',
    readyReplicas: 1,
    ...status,
  },
})

test.each([
  [['old ready', 'bad broken'], {}, {}, ['db-1']],
  [['old ready', 'bad neverReady'], {}, {}, ['db-1 later']],
  [['old ready', 'bad pending'], {}, {}, ['db-1']],
  [['old ready', 'old pending'], {}, {}, []],
  [['old ready', 'bad recovering'], {}, {}, []],
  [['old neverReady', 'bad broken'], {}, { readyReplicas: 0 }, ['db-1', 'db-0 later']],
  [['old broken', 'old broken'], {}, {}, ['db-0', 'db-1']],
  [['old neverReady'], {}, { readyReplicas: 0 }, ['db-0 later']],
  [['old recovering'], {}, { readyReplicas: 0 }, []],
  [['old neverReady', 'old ready'], {}, {}, []],
  [['old ready', 'bad ready'], {}, {}, []],
  [['old broken', 'new broken'], {}, {}, []],
  [['old broken', 'old ready terminating'], {}, {}, []],
  [['old broken', 'old broken'], { updateStrategy: { rollingUpdate: { partition: 1 } } }, {}, ['db-1']],
  [['old broken'], { updateStrategy: { type: 'OnDelete' } }, {}, []],
  [['old broken'], {}, { observedGeneration: 2 }, []],
])('of %j under %j and %j, the stuck pods are %j', (pods, spec, status, expected) => {
  const stuck = stuckPodsOf(statefulSet(spec, status), view(podsOf(...pods)))
  expect(stuck.map(({ pod, from }) => pod.metadata.name + (from ? ' later' : ''))).toEqual(expected)
})

const withInit = (state: object, restartPolicy?: string) => ({
  metadata: {},
  spec: { initContainers: [{ name: 'init', restartPolicy }] },
  status: { ...statuses.broken, initContainerStatuses: [container('init', state)] },
})
const halfRunning = {
  metadata: {},
  status: { containerStatuses: [unpullable, container('b', { running: {} })] },
}
const restarted = { metadata: {}, status: { containerStatuses: [{ ...unpullable, restartCount: 1 }] } }
const tried = { startTime: at(0) }

test.each([
  ['has not been seen', {}, [], false],
  ['got no pod', tried, [], true],
  ['has a pod that the watch lacks', { ...tried, active: 1 }, [], false],
  ['is between two pods', { ...tried, failed: 1 }, [], false],
  [
    'has a result that is not counted yet',
    { ...tried, uncountedTerminatedPods: { succeeded: ['a'] } },
    [],
    false,
  ],
  ['is stuck after an init container', tried, [withInit({ terminated: { exitCode: 0 } })], true],
  ['runs only a sidecar', tried, [withInit({ running: {} }, 'Always')], true],
  ['runs an init container', tried, [withInit({ running: {} })], false],
  ['has run a container that its node has forgotten', tried, [restarted], false],
  ['runs one of two containers', tried, [halfRunning], false],
])('a Job that %s', (_, status, pods, expected) => {
  expect(cannotStart({ status }, view(pods))).toBe(expected)
})

const refusal = (second: number, cause: string) => ({
  metadata: { resourceVersion: '1' },
  reason: 'FailedCreate',
  deprecatedLastTimestamp: at(second),
  note: `(combined from similar events): create Pod db-1 in StatefulSet db failed error: pods "db-1" is forbidden: ${cause}`,
})

test.each([
  [
    'is the latest',
    ['new ready'],
    [refusal(30, 'second'), refusal(25, 'first')],
    20,
    'a pod is refused: second',
  ],
  ['was about an earlier spec', ['new ready'], [refusal(15, 'old')], 20, undefined],
  ['came before a pod', ['new ready'], [refusal(5, 'old')], 0, undefined],
  ['leaves no pod missing', ['new ready', 'new ready'], [refusal(30, 'old')], 0, undefined],
])('a refusal that %s', (_, pods, events, since, expected) => {
  const revision = { maker: { name: 'db', uid: '' }, since: at(since) }
  expect(causeOf(statefulSet(), view(podsOf(...pods), events), revision)?.message).toBe(expected)
})
