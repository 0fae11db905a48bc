import { readinessOf } from 'evenkeel'
import * as kinds from 'evenkeel/kinds'
import { expect, test } from 'vitest'

const Custom = { apiVersion: 'example.com/v1', kind: 'Custom' }
const is = (type: string, status = 'True', more = {}) => ({ type, status, ...more })
const seen = { observedGeneration: 2 }
const all = (count: number) => ({
  ...seen,
  replicas: count,
  updatedReplicas: count,
  availableReplicas: count,
  readyReplicas: count,
})
const waiting = (reason: string, message = '', more = {}) => ({
  phase: 'Pending',
  containerStatuses: [
    { name: 'app', image: 'x', restartCount: 0, state: { waiting: { reason, message } }, ...more },
  ],
})
const revisions = { currentRevision: 'a', updateRevision: 'b' }
const late = (replicaSet: string, cause: string) => ({
  ...seen,
  conditions: [
    is('Progressing', 'False', {
      reason: 'ProgressDeadlineExceeded',
      message: 'ReplicaSet "web-new" has timed out progressing.',
    }),
    is('ReplicaFailure', 'True', { message: `pods "web-${replicaSet}-x2x4z" is forbidden: ${cause}` }),
  ],
})
const three = { replicas: 3 }

test.each([
  ['ConfigMap', undefined, undefined, 'Ready'],
  ['Deployment', three, {}, 'Reconciling: its controller has not seen'],
  ['Deployment', three, { ...all(3), observedGeneration: 1 }, 'Reconciling: its controller has not seen'],
  ['Deployment', three, all(3), 'Ready'],
  ['Deployment', { replicas: 0 }, seen, 'Ready'],
  ['Deployment', three, { ...all(3), availableReplicas: 1 }, 'Reconciling: 1 of 3 available'],
  ['Deployment', three, { ...all(3), updatedReplicas: 2 }, 'Reconciling: 2 of 3 updated'],
  ['Deployment', three, { ...all(3), replicas: 4 }, 'Reconciling: 1 old pod'],
  [
    'Deployment',
    {},
    { ...seen, conditions: [is('ReplicaFailure', 'True', { message: 'quota' })] },
    'Reconciling: 0 of 1 available: a pod is refused: quota',
  ],
  [
    'Deployment',
    {},
    { ...seen, conditions: [is('Progressing', 'False', { reason: 'ProgressDeadlineExceeded' })] },
    'Stalled',
  ],
  ['Deployment', three, { ...all(3), terminatingReplicas: 2 }, 'Reconciling: 2 old pods still to stop'],
  ['ReplicaSet', { replicas: 0 }, { ...seen, terminatingReplicas: 1 }, 'Reconciling: 1 old pod'],
  [
    'Deployment',
    {},
    late('new', 'exceeded quota: gpu'),
    'Reconciling: 0 of 1 available at its progress deadline: a pod is refused: exceeded quota: gpu',
  ],
  [
    'Deployment',
    {},
    late('new', 'no account'),
    'Stalled: 0 of 1 available at its progress deadline: a pod is refused: no account',
  ],
  ['Deployment', {}, late('old', 'exceeded quota: gpu'), 'Stalled'],
  ['StatefulSet', three, all(3), 'Ready'],
  ['StatefulSet', three, { ...all(3), availableReplicas: 2 }, 'Reconciling: 2 of 3 available'],
  ['StatefulSet', three, { ...all(3), updatedReplicas: 2 }, 'Reconciling: 2 of 3 updated'],
  ['StatefulSet', three, { ...all(3), ...revisions, updatedReplicas: 1 }, 'Reconciling: 1 of 3 updated'],
  [
    'StatefulSet',
    { ...three, updateStrategy: { rollingUpdate: { partition: 2 } } },
    { ...all(3), ...revisions, updatedReplicas: 1 },
    'Ready',
  ],
  ['StatefulSet', { updateStrategy: { type: 'OnDelete' } }, seen, 'Reconciling: 0 of 1 ready'],
  [
    'DaemonSet',
    {},
    { ...seen, desiredNumberScheduled: 2, numberAvailable: 2, updatedNumberScheduled: 1 },
    'Reconciling: 1 of 2 updated',
  ],
  ['DaemonSet', {}, { desiredNumberScheduled: 0 }, 'Reconciling'],
  ['Job', {}, { startTime: 'now', failed: 1 }, 'Reconciling'],
  ['Job', {}, { conditions: [is('Complete')] }, 'Ready'],
  ['Job', {}, { conditions: [is('Failed')] }, 'Stalled'],
  ['Pod', {}, { phase: 'Failed' }, 'Stalled'],
  ['Pod', {}, { phase: 'Succeeded' }, 'Ready'],
  ['Pod', {}, { phase: 'Running', conditions: [is('Ready')] }, 'Ready'],
  ['Pod', {}, waiting('ErrImagePull', 'gone'), 'Reconciling: image x cannot be pulled: gone'],
  [
    'Pod',
    {},
    waiting('ImagePullBackOff', 'Back-off pulling image "x": ErrImagePull: gone'),
    'Reconciling: image x cannot be pulled: gone',
  ],
  [
    'Pod',
    {},
    waiting('CrashLoopBackOff', '10s', { lastState: { terminated: { exitCode: 2 } } }),
    'Stalled: container app keeps failing: exit code 2',
  ],
  [
    'Pod',
    {},
    { conditions: [is('PodScheduled', 'False', { message: 'no cpu' })] },
    'Reconciling: no node for its pod: no cpu',
  ],
  ['PersistentVolumeClaim', {}, { phase: 'Pending' }, 'Reconciling'],
  ['PersistentVolumeClaim', {}, { phase: 'Bound' }, 'Ready'],
  ['Service', { type: 'ClusterIP' }, {}, 'Ready'],
  ['Service', { type: 'LoadBalancer', clusterIP: '10.0.0.1' }, {}, 'Reconciling'],
  ['Service', { type: 'LoadBalancer' }, { loadBalancer: { ingress: [{ hostname: 'a' }] } }, 'Ready'],
  ['PodDisruptionBudget', {}, {}, 'Reconciling'],
  ['CustomResourceDefinition', {}, { conditions: [is('NamesAccepted', 'False')] }, 'Stalled'],
  ['CustomResourceDefinition', {}, { conditions: [is('Established')] }, 'Ready'],
  ['Custom', {}, { conditions: [null] }, 'Reconciling'],
  ['Custom', {}, undefined, 'Reconciling'],
  ['Custom', {}, { observedGeneration: -1 }, 'Reconciling'],
  ['Custom', {}, { conditions: [is('Issuing')] }, 'Reconciling'],
  ['Custom', {}, { conditions: [is('Ready')] }, 'Ready'],
  ['Custom', {}, { conditions: [is('Ready', 'True', { observedGeneration: 1 })] }, 'Reconciling'],
  ['Custom', {}, { conditions: [is('Ready'), is('Reconciling')] }, 'Reconciling'],
  [
    'Custom',
    {},
    { conditions: [is('Ready', 'False'), is('Stalled', 'True', { message: 'no' })] },
    'Stalled: no',
  ],
  ['Custom', {}, { conditions: [is('Succeeded', 'False')] }, 'Stalled'],
  ['Custom', {}, { observedGeneration: 'f00d', conditions: [is('Available')] }, 'Ready'],
])('%s with %j and %j is %s', (name, spec, status, expected) => {
  const { apiVersion, kind } = kinds[name] ?? Custom
  const object = { apiVersion, kind, metadata: { generation: 2 }, spec, status }
  const { state, message } = readinessOf(object)
  expect(`${state}: ${message}`.slice(0, expected.length)).toBe(expected)
  expect(readinessOf({ ...object, metadata: { deletionTimestamp: 'now' } }).reason).toBe('Terminating')
})

const summary = (object) => {
  const { state, message } = readinessOf(object)
  return `${state}: ${message}`
}

const podWith = (image: string, container: object, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { generation: 3, ...metadata },
  spec: { containers: [{ name: 'app', image }] },
  status: {
    phase: 'Running',
    conditions: [is('Ready')],
    containerStatuses: [{ name: 'app', containerID: 'c1', state: { running: {} }, ...container }],
  },
})
const earlier = (images) => ({ annotations: { 'evenkeel.dev/earlier-images': JSON.stringify(images) } })

test.each([
  ['redis:8', { image: 'docker.io/library/redis:7' }, {}, false],
  ['redis:8', { image: 'docker.io/library/redis:8' }, {}, true],
  ['docker.io/redis', { image: 'docker.io/library/redis:latest' }, {}, true],
  ['redis', { image: 'docker.io/library/my-redis:latest' }, {}, false],
  ['host:5000/redis', { image: 'host:5000/redis:latest' }, {}, true],
  ['redis:8@sha256:b', { image: 'sha256:c', imageID: 'docker.io/library/redis@sha256:b' }, {}, true],
  ['redis:8@sha256:b', { image: 'sha256:c', imageID: 'docker.io/library/redis@sha256:a' }, {}, false],
  ['redis:8', { image: 'sha256:c' }, {}, true],
  // A node reports any of an image's names.
  ['redis:8', { image: 'redis:stable' }, { generation: 1 }, true],
  ['redis:8', { image: 'redis:stable' }, earlier({ c0: 'redis:7' }), true],
  ['redis:8', { image: 'redis:8' }, earlier({ c1: 'redis:stable' }), false],
  ['redis:8', { image: 'redis:7' }, { ...earlier({ c1: 'redis:7' }), generation: undefined }, false],
  ['redis:7', { image: 'redis:stable' }, earlier({ c1: 'redis:7' }), true],
])('a pod that wants %s and runs %j with %j is ready: %s', (image, container, metadata, isReady) => {
  expect(summary(podWith(image, container, metadata))).toBe(
    isReady ? 'Ready: ' : 'Reconciling: container app has not started its new image yet',
  )
})

test.each([
  ['ErrImagePull', 'denied', 'Reconciling: image redis:9 cannot be pulled: denied'],
  ['ImagePullBackOff', 'Back-off pulling image "redis:typo"', 'Reconciling: running, but not ready'],
  ['InvalidImageName', 'couldn\'t parse image name "Redis": invalid', 'Reconciling: running, but not ready'],
  ['CrashLoopBackOff', '', 'Reconciling: container app has not started its new image yet'],
])('%s with %j after a change of image does not blame the old one', (reason, message, expected) => {
  const pod = podWith('redis:9', { image: 'redis:8', state: { waiting: { reason, message } } })
  expect(summary({ ...pod, status: { ...pod.status, conditions: [] } })).toBe(expected)
})

const report = (name: string, ...conditions: object[]) => ({
  parentRef: { name, namespace: 'shop' },
  conditions,
})
const accepted = is('Accepted', 'True', seen)

test.each([
  [
    [report('inner', accepted), report('outer', accepted), report('removed', is('Accepted', 'False'))],
    'Ready: ',
  ],
  [[], 'Reconciling: Gateway inner has not accepted it yet'],
  [[report('inner', accepted)], 'Reconciling: Gateway outer has not accepted it yet'],
  [
    [report('outer', is('Accepted', 'False', { message: 'no listener' }))],
    'Stalled: Gateway outer refuses it: no listener',
  ],
  [
    [report('inner', is('Accepted', 'False', { reason: 'Pending' }))],
    'Reconciling: Gateway inner has not accepted it yet',
  ],
  [
    [report('inner', accepted, is('ResolvedRefs', 'False', { message: 'no Service' }))],
    'Reconciling: no Service',
  ],
  [
    [report('inner', is('Accepted', 'False', { observedGeneration: 1 }))],
    'Reconciling: its controller has not seen this generation yet',
  ],
])('a route to two gateways with %j is %s', (parents, expected) => {
  const route = {
    apiVersion: 'gateway.networking.k8s.io/v1',
    kind: 'GRPCRoute',
    metadata: { namespace: 'shop', generation: 2 },
    spec: { parentRefs: [{ name: 'inner' }, { name: 'outer', sectionName: 'tls' }] },
    status: { parents },
  }
  expect(summary(route)).toBe(expected)
})

test.each([
  ['VolumeSnapshot', { boundVolumeSnapshotContentName: 'c' }, 'Reconciling: not ready to use'],
  ['VolumeSnapshotContent', { error: { message: 'no driver' } }, 'Reconciling: not ready to use: no driver'],
  ['VolumeSnapshotContent', { readyToUse: true }, 'Ready: '],
  ['VolumeSnapshotClass', undefined, 'Ready: '],
])('%s with %j is %s', (kind, status, expected) => {
  expect(summary({ apiVersion: 'snapshot.storage.k8s.io/v1', kind, metadata: {}, status })).toBe(expected)
})

test('takes a pod with very many containers, and a very long image', () => {
  const names = Array.from({ length: 30_000 }, (_, index) => `c${index}`)
  const containers = names.map((name) => ({ name, image: 'app:1' }))
  const containerStatuses = containers.map((each) => ({ ...each, state: { running: {} } }))
  containers[0].image = `${':'.repeat(1_000_000)}/`
  const { apiVersion, kind } = kinds.Pod
  const pod = {
    apiVersion,
    kind,
    metadata: { generation: 2 },
    spec: { containers },
    status: { containerStatuses },
  }
  expect(readinessOf(pod).message).toBe('container c0 has not started its new image yet')
})
