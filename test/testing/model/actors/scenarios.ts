// Stories that are played on the model and on a real cluster. Each `settle` is a point at which the two must agree.
import {
  ClusterRole,
  ConfigMap,
  Deployment,
  HorizontalPodAutoscaler,
  Job,
  Namespace,
  PersistentVolumeClaim,
  Pod,
  PodDisruptionBudget,
  ResourceQuota,
  Secret,
  Service,
  ServiceAccount,
  StatefulSet,
} from 'evenkeel/kinds'
import { Widget } from '../../../support/widget.js'

/** A pod does what the name of its image says. */
export const script = (pod) => {
  const [, verb, code] = /^([a-z]+)-?(\d*)/.exec(pod.spec.containers[0].image)
  return {
    missing: { waiting: 'ImagePullBackOff' },
    endless: { ends: 'never' },
    exit: { exitCode: Number(code) },
  }[verb]
}

/** A pod with a long grace period stops only when a scenario ends it. */
export const stopsInMs = (pod) => (pod.spec.terminationGracePeriodSeconds > 30 ? Infinity : 0)

function slowToStop(manifest) {
  manifest.spec.template.spec.terminationGracePeriodSeconds = 3000
  return manifest
}

async function stopDeletedPods({ client, namespace, pods }) {
  for (const pod of await client.list(Pod, { namespace }))
    if (pod.metadata.deletionTimestamp) await pods.end(pod, { exitCode: 143 })
}

const containers = (image, more?) => [{ name: 'main', image, ...more }]
const withImage = (image) => ({ template: { spec: { containers: containers(image) } } })
const named = (name, more?) => ({ metadata: { name, ...more } })
const held = { finalizers: ['example.com/hold'] }
const released = { metadata: { finalizers: null } }
const owner = ({ apiVersion, kind, metadata: { name, uid } }, more?) => ({
  apiVersion,
  kind,
  name,
  uid,
  ...more,
})
const ownedBy = (...ownerReferences) => ({ ownerReferences })
const blocking = { blockOwnerDeletion: true }

export const workload = (name, spec = {}, image = 'one') => ({
  metadata: { name, annotations: { team: 'sales' } },
  spec: {
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: containers(image) } },
    ...spec,
  },
})

export const job = (name, image, spec = {}, restartPolicy = 'Never') => ({
  metadata: { name },
  spec: { template: { spec: { restartPolicy, containers: containers(image) } }, ...spec },
})

const storage = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } }
const volumeClaimTemplates = [{ metadata: { name: 'data', labels: { tier: 'disk' } }, spec: storage }]
const quota = (hard, name = 'room', more?) => ({ metadata: { name }, spec: { hard, ...more } })
export const budget = (name, app, spec) => ({
  metadata: { name },
  spec: { selector: { matchLabels: { app } }, ...spec },
})

export const autoscaler = (name, spec = {}, kind = 'Deployment') => ({
  metadata: { name },
  spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind, name }, minReplicas: 2, maxReplicas: 3, ...spec },
})

export const scenarios = {
  async 'deletion in the background'({ client, settle }) {
    const [first, second] = [
      await client.create(Secret, named('first')),
      await client.create(Secret, named('second')),
    ]
    const child = await client.create(ConfigMap, named('child', ownedBy(owner(first))))
    await client.create(ConfigMap, named('grandchild', { ...held, ...ownedBy(owner(child)) }))
    await client.create(ConfigMap, named('shared', ownedBy(owner(first), owner(second))))
    await client.create(ConfigMap, named('stray', ownedBy(owner(second, { name: 'other', uid: 'none' }))))
    await client.create(
      ConfigMap,
      named('foreign', ownedBy({ apiVersion: 'x.io/v1', kind: 'X', name: 'x', uid: 'x' })),
    )
    await client.delete(Secret, 'first')
    await settle()
  },

  async 'deletion in the foreground'({ client, settle }) {
    const root = await client.create(Secret, named('root'))
    const child = await client.create(ConfigMap, named('child', ownedBy(owner(root, blocking))))
    await client.create(ConfigMap, named('grandchild', { ...held, ...ownedBy(owner(child, blocking)) }))
    await client.create(ConfigMap, named('loose', { ...held, ...ownedBy(owner(root)) }))
    const egg = await client.create(ConfigMap, named('egg'))
    const hen = await client.create(ConfigMap, named('hen', ownedBy(owner(egg, blocking))))
    await client.patch(ConfigMap, egg, { metadata: ownedBy(owner(hen, blocking)) })
    await settle()
    await client.delete(Secret, root, { propagation: 'Foreground' })
    await client.delete(ConfigMap, egg, { propagation: 'Foreground' })
    await settle()
    await client.patch(ConfigMap, 'grandchild', released)
    await settle()
  },

  async 'custom resources own, and are owned'({ client, settle }) {
    const root = await client.create(Secret, named('root'))
    for (const name of ['Background', 'Foreground', 'Orphan', 'Owned']) {
      const metadata = name === 'Owned' ? ownedBy(owner(root)) : {}
      const widget = await client.create(Widget, { ...named(name.toLowerCase(), metadata), spec: {} })
      await client.create(
        ConfigMap,
        named(name.toLowerCase(), { ...held, ...ownedBy(owner(widget, blocking)) }),
      )
    }
    await settle()
    for (const propagation of ['Background', 'Foreground', 'Orphan'])
      await client.delete(Widget, propagation.toLowerCase(), { propagation })
    await client.delete(Secret, root)
    await settle()
  },

  async 'orphans, and their adoption'({ client, settle }) {
    await client.create(Deployment, workload('web'))
    await client.create(StatefulSet, workload('db'))
    await client.create(Job, job('task', 'endless'))
    await settle()
    for (const [kind, name] of [
      [Deployment, 'web'],
      [StatefulSet, 'db'],
      [Job, 'task'],
    ])
      await client.delete(kind, name, { propagation: 'Orphan' })
    await settle()
    await client.create(Deployment, workload('web'))
    await client.create(StatefulSet, workload('db'))
    await settle()
  },

  async 'owners in the wrong namespace'({ client, namespace, settle }) {
    const far = await client.get(ServiceAccount, { namespace: 'kube-public', name: 'default' })
    const near = await client.create(Secret, named('near'))
    await client.create(ConfigMap, named('child', ownedBy(owner(far))))
    await client.create(ClusterRole, named(namespace, ownedBy(owner(near))))
    await settle()
    await client.delete(Secret, near)
    await settle()
    await client.delete(ClusterRole, namespace)
  },

  async 'a namespace is furnished and emptied'({ client, namespace, settle }) {
    await client.delete(ServiceAccount, 'default')
    await client.delete(ConfigMap, 'kube-root-ca.crt')
    await settle()
    await client.create(ConfigMap, named('kept', held))
    await client.create(Deployment, workload('web'))
    await settle()
    await client.delete(Namespace, namespace)
    await settle()
    await client.patch(ConfigMap, 'kept', released)
    await settle()
  },

  async 'a quota counts, and gives room back'({ client, settle }) {
    const hard = { pods: '5', 'requests.cpu': '2', 'limits.memory': '1Gi', 'requests.storage': '5Gi' }
    const counts = { services: '2', secrets: '2', 'count/jobs.batch': '2', 'count/xs.x.io': '1' }
    await client.create(ResourceQuota, quota({ ...hard, ...counts }))
    await client.create(ResourceQuota, quota({ pods: '3' }, 'timed', { scopes: ['Terminating'] }))
    await settle()
    const resources = { requests: { cpu: '250m' }, limits: { memory: '128Mi' } }
    const spec = { restartPolicy: 'Never', containers: containers('endless', { resources }) }
    await client.create(Pod, { ...named('one'), spec })
    await client.create(Pod, { ...named('two'), spec: { ...spec, activeDeadlineSeconds: 6000 } })
    await client.create(Service, { ...named('web'), spec: { clusterIP: 'None' } })
    await client.create(Secret, named('key'))
    await client.create(PersistentVolumeClaim, { ...named('disk'), spec: storage })
    await settle()
    await client.delete(Pod, 'two')
    await client.delete(Secret, 'key')
    await client.patch(ResourceQuota, 'room', { spec: { hard: { pods: '7', services: null } } })
    await settle()
  },

  async 'a claim outlives its deletion while a pod uses it'({ client, settle }) {
    await client.create(PersistentVolumeClaim, { ...named('disk'), spec: storage })
    const volumes = [{ name: 'disk', persistentVolumeClaim: { claimName: 'disk' } }]
    await client.create(Pod, { ...named('user'), spec: { volumes, containers: containers('one') } })
    await settle()
    await client.delete(PersistentVolumeClaim, 'disk')
    await settle()
    await client.delete(Pod, 'user')
    await settle()
  },

  async 'Jobs end in each way'({ client, settle }) {
    const rules = [{ action: 'FailJob', onExitCodes: { operator: 'In', values: [3] } }]
    await client.create(Job, job('good', 'exit-0', { completions: 3, parallelism: 2 }))
    await client.create(Job, job('queue', 'exit-0', { parallelism: 2 }))
    await client.create(Job, job('retried', 'exit-1', { backoffLimit: 1 }))
    await client.create(Job, job('restarted', 'exit-1', { backoffLimit: 1 }, 'OnFailure'))
    await client.create(Job, job('fatal', 'exit-3', { podFailurePolicy: { rules } }))
    await client.create(Job, job('late', 'endless', { activeDeadlineSeconds: 4 }))
    await client.create(Job, job('brief', 'exit-0', { ttlSecondsAfterFinished: 1 }))
    await settle()
  },

  async 'a Job is suspended, resumed and deleted'({ client, settle }) {
    await client.create(Job, job('task', 'endless', { suspend: true, parallelism: 2, completions: 2 }))
    await settle()
    for (const spec of [{ suspend: false }, { parallelism: 1 }, { suspend: true }, { suspend: false }]) {
      await client.patch(Job, 'task', { spec })
      await settle()
    }
    await client.delete(Job, 'task', { propagation: 'Foreground' })
    await settle()
  },

  async "Jobs' pods are taken away"({ client, namespace, pods, settle }) {
    const rules = [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget' }] }]
    await client.create(Job, job('patient', 'endless', { backoffLimit: 0, podFailurePolicy: { rules } }))
    await client.create(Job, job('strict', 'endless', { backoffLimit: 0 }))
    await client.create(Job, job('waiting', 'endless', { podReplacementPolicy: 'Failed' }))
    await settle()
    const podOf = async (name) => (await client.list(Pod, { namespace, selector: { 'job-name': name } }))[0]
    await pods.end(await podOf('patient'), { ends: 'eviction' })
    await client.delete(Pod, await podOf('strict'))
    await client.delete(Pod, await podOf('waiting'))
    await settle()
  },

  async 'Jobs wait for pods that are slow to stop'({ client, namespace, pods, settle }) {
    await client.create(Job, slowToStop(job('eager', 'endless')))
    await client.create(
      Job,
      slowToStop(job('waiting', 'endless', { podReplacementPolicy: 'Failed', backoffLimit: 0 })),
    )
    await client.create(Job, slowToStop(job('late', 'endless')))
    await settle()
    await client.patch(Job, 'late', { spec: { activeDeadlineSeconds: 1 } })
    for (const pod of await client.list(Pod, { namespace, selector: 'job-name!=late' }))
      await client.delete(Pod, pod)
    await settle()
    await stopDeletedPods({ client, namespace, pods })
    await settle()
  },

  async 'rollouts meet pods that are slow to stop'({ client, namespace, pods, settle }) {
    await client.create(Deployment, slowToStop(workload('rolling')))
    await client.create(Deployment, slowToStop(workload('anew', { strategy: { type: 'Recreate' } })))
    await client.create(StatefulSet, slowToStop(workload('db', { replicas: 2 })))
    await settle()
    for (const name of ['rolling', 'anew']) await client.patch(Deployment, name, { spec: withImage('two') })
    await client.patch(StatefulSet, 'db', { spec: withImage('two') })
    await settle()
    await stopDeletedPods({ client, namespace, pods })
    await settle()
  },

  async 'workloads that are being deleted make nothing more'({ client, namespace, settle }) {
    const all = [
      [Deployment, workload('web')],
      [StatefulSet, workload('db')],
      [Job, job('task', 'endless')],
    ]
    for (const [kind, { metadata, spec }] of all)
      await client.create(kind, { metadata: { ...metadata, ...held }, spec })
    await settle()
    for (const [kind, manifest] of all) await client.delete(kind, manifest)
    await settle()
    for (const pod of await client.list(Pod, { namespace })) await client.delete(Pod, pod)
    await settle()
  },

  async 'a quota refuses a ReplicaSet and a claim'({ client, settle }) {
    await client.create(ResourceQuota, quota({ 'count/replicasets.apps': '0', persistentvolumeclaims: '0' }))
    await settle()
    await client.create(Deployment, workload('web'))
    await client.create(StatefulSet, workload('db', { volumeClaimTemplates }))
    await settle()
    await client.delete(ResourceQuota, 'room')
    await settle()
  },

  async 'workloads wait for a full quota'({ client, settle }) {
    await client.create(ResourceQuota, quota({ pods: '0' }))
    await settle()
    await client.create(Job, job('task', 'exit-0'))
    await client.create(Deployment, workload('web'))
    await client.create(StatefulSet, workload('db'))
    await settle()
    await client.delete(ResourceQuota, 'room')
    await settle()
  },

  async 'a Deployment rolls out, and back'({ client, settle }) {
    await client.create(
      Deployment,
      workload('web', { replicas: 3, revisionHistoryLimit: 1, minReadySeconds: 1 }),
    )
    await settle()
    for (const spec of [
      withImage('two'),
      { ...withImage('one'), minReadySeconds: null },
      withImage('three'),
      { replicas: 1 },
    ]) {
      await client.patch(Deployment, 'web', { spec })
      await settle()
    }
  },

  async 'a stuck rollout is scaled, and mended'({ client, settle }) {
    const strategy = { rollingUpdate: { maxSurge: 2, maxUnavailable: 1 } }
    await client.create(Deployment, workload('web', { replicas: 4, strategy }))
    await settle()
    for (const spec of [
      withImage('missing'),
      { replicas: 6 },
      { replicas: 2 },
      { progressDeadlineSeconds: 1 },
      { ...withImage('two'), progressDeadlineSeconds: 600 },
    ]) {
      await client.patch(Deployment, 'web', { spec })
      await settle()
    }
  },

  async 'a Deployment is paused, and recreates its pods'({ client, namespace, pods, settle }) {
    await client.create(Deployment, workload('web', { strategy: { type: 'Recreate' } }))
    await settle()
    for (const spec of [{ paused: true, replicas: 2, ...withImage('two') }, { paused: false }]) {
      await client.patch(Deployment, 'web', { spec })
      await settle()
    }
    const [first, second] = await client.list(Pod, { namespace })
    await pods.end(first, { ends: 'eviction' })
    await client.patch(Pod, second, { metadata: { labels: { app: 'debugged' } } })
    await settle()
    await client.delete(Deployment, 'web', { propagation: 'Foreground' })
    await settle()
  },

  async 'a StatefulSet rolls out by partitions'({ client, settle }) {
    const spec = { replicas: 3, serviceName: 'db', volumeClaimTemplates, revisionHistoryLimit: 0 }
    await client.create(StatefulSet, workload('db', spec))
    await settle()
    const from = (partition) => ({ updateStrategy: { rollingUpdate: { partition } } })
    await client.patch(StatefulSet, 'db', { spec: { ...from(2), ...withImage('two') } })
    await settle()
    await client.delete(Pod, 'db-0')
    await settle()
    for (const spec of [from(0), { replicas: 1 }]) {
      await client.patch(StatefulSet, 'db', { spec })
      await settle()
    }
  },

  async 'a StatefulSet stays stuck on a pod that is down'({ client, settle }) {
    await client.create(StatefulSet, workload('db', { replicas: 2 }))
    await client.create(StatefulSet, workload('never', { replicas: 2 }, 'missing'))
    await settle()
    for (const image of ['missing', 'one']) {
      await client.patch(StatefulSet, 'db', { spec: withImage(image) })
      await settle()
    }
    await client.delete(Pod, 'db-1')
    await settle()
  },

  async 'a parallel StatefulSet lets its claims go'({ client, pods, settle }) {
    const persistentVolumeClaimRetentionPolicy = { whenDeleted: 'Delete', whenScaled: 'Delete' }
    const spec = {
      replicas: 3,
      podManagementPolicy: 'Parallel',
      ordinals: { start: 5 },
      volumeClaimTemplates,
    }
    const updateStrategy = { type: 'OnDelete' }
    await client.create(
      StatefulSet,
      workload('db', { ...spec, updateStrategy, persistentVolumeClaimRetentionPolicy }, 'missing'),
    )
    await settle()
    await client.patch(StatefulSet, 'db', { spec: { replicas: 2, ...withImage('one') } })
    await settle()
    await pods.end({ namespace: client.namespace, name: 'db-6' }, { ends: 'eviction' })
    await settle()
    await client.delete(StatefulSet, 'db')
    await settle()
  },

  async 'budgets count the pods of each kind of owner'({ client, namespace, pods, settle }) {
    await client.create(Deployment, workload('web', { replicas: 3 }))
    await client.create(StatefulSet, slowToStop(workload('db', { replicas: 2 })))
    const task = job('task', 'endless')
    task.spec.template.metadata = { labels: { app: 'task' } }
    await client.create(Job, task)
    const spec = { containers: containers('one') }
    await client.create(Pod, { ...named('bare', { labels: { app: 'bare' } }), spec })
    await settle()
    for (const each of [
      budget('count', 'web', { minAvailable: 1 }),
      budget('share', 'web', { minAvailable: '50%' }),
      budget('spare', 'web', { maxUnavailable: '10%' }),
      budget('silent', 'web', {}),
      budget('db', 'db', { maxUnavailable: 1 }),
      budget('task', 'task', { maxUnavailable: 1 }),
      budget('bare', 'bare', { maxUnavailable: 1 }),
      budget('absent', 'absent', { minAvailable: 1 }),
      budget('all', '', { selector: {}, minAvailable: 2 }),
      budget('none', '', { selector: undefined, minAvailable: 2 }),
    ])
      await client.create(PodDisruptionBudget, each)
    await settle()
    // Of several budgets for one pod, Kubernetes tells an arbitrary one of a change.
    for (const name of ['count', 'share', 'silent', 'all']) await client.delete(PodDisruptionBudget, name)
    await settle()
    await client.patch(Deployment, 'web', { spec: withImage('missing') })
    await client.patch(PodDisruptionBudget, 'spare', { spec: { maxUnavailable: 5 } })
    await client.patch(Pod, 'bare', { metadata: { labels: { app: 'absent' } } })
    await client.delete(Pod, 'db-1')
    await settle()
    await stopDeletedPods({ client, namespace, pods })
    await settle()
  },

  // It settles only once, since Kubernetes takes 15 s for each look at an autoscaler.
  async 'autoscalers have no metrics, and keep their bounds'({ client, settle }) {
    const target = { type: 'AverageValue', averageValue: '1' }
    const metric = { name: 'queue' }
    const memory = { type: 'Resource', resource: { name: 'memory', target } }
    const ofContainer = {
      type: 'ContainerResource',
      containerResource: { ...memory.resource, container: 'main' },
    }
    const measuring = (...metrics) => ({ minReplicas: 1, metrics })
    for (const [name, replicas, spec] of [
      ['above', 4],
      ['zero', 0],
      ['memory', 1, measuring(memory)],
      ['container', 1, measuring(ofContainer, memory)],
      ['pods', 1, measuring({ type: 'Pods', pods: { metric, target } })],
      ['external', 1, measuring({ type: 'External', external: { metric, target } })],
    ]) {
      await client.create(HorizontalPodAutoscaler, autoscaler(name, spec))
      await client.create(Deployment, workload(name, { replicas }))
    }
    await client.create(HorizontalPodAutoscaler, autoscaler('below', {}, 'StatefulSet'))
    await client.create(StatefulSet, workload('below'))
    await client.create(HorizontalPodAutoscaler, autoscaler('absent'))
    await client.create(HorizontalPodAutoscaler, autoscaler('odd', {}, 'Odd'))
    await settle()
  },
}
