import * as kinds from 'evenkeel/kinds'
import { Widget } from '../../../support/widget.js'

export const comparedKinds = [
  ...[
    'Namespace',
    'ClusterRole',
    'ServiceAccount',
    'ConfigMap',
    'Secret',
    'ResourceQuota',
    'PersistentVolumeClaim',
  ],
  ...['Pod', 'Job', 'Deployment', 'ReplicaSet', 'StatefulSet', 'ControllerRevision', 'Event'],
  'PodDisruptionBudget',
  'HorizontalPodAutoscaler',
]
  .map((name) => kinds[name])
  .concat(Widget)

const modelledWarnings =
  /^(FailedCreate|OwnerRefInvalidNamespace|BackoffLimitExceeded|DeadlineExceeded|PodFailurePolicy)$/

/** What one namespace holds, as sorted text by object, without what is random or depends on timing. */
export function snapshotOf(all, namespace) {
  const objects = all.filter(({ metadata }) => (metadata.namespace ?? metadata.name) === namespace)
  const imageByHash = new Map()
  for (const { kind, metadata, spec, data } of objects) {
    const hash =
      metadata.labels?.[kind === 'ReplicaSet' ? 'pod-template-hash' : 'controller.kubernetes.io/hash']
    if (hash) imageByHash.set(hash, (spec ?? data.spec).template.spec.containers[0].image)
  }
  const plain = (value) =>
    JSON.parse(
      JSON.stringify(value)
        .replaceAll(namespace, 'NAMESPACE')
        .replace(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g, 'UID')
        .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, 'TIME')
        .replace(/\b[4-9b-df]{6,10}\b/g, (hash) => `of-${imageByHash.get(hash) ?? 'a-deleted-revision'}`)
        .replace(/-[2-9b-df-hj-np-tv-xz]{5}\b/g, '-RANDOM'),
    )
  const snapshot = {}
  for (const object of objects) {
    if (object.kind === 'Event') {
      const note = object.note.replace('(combined from similar events): ', '')
      if (object.type === 'Warning' && modelledWarnings.test(object.reason))
        snapshot[plain(`Event ${object.regarding.kind} ${object.regarding.name} ${object.reason} ${note}`)] =
          object.deprecatedSource.component
    } else (snapshot[plain(`${object.kind} ${object.metadata.name}`)] ??= []).push(plain(essenceOf(object)))
  }
  const order = ({ status, metadata }) =>
    `${status?.phase} ${metadata.ownerReferences?.length} ${metadata.deletionTimestamp}`
  for (const twins of Object.values(snapshot))
    if (Array.isArray(twins)) twins.sort((a, b) => order(a).localeCompare(order(b)))
  return snapshot
}

function essenceOf(stored) {
  const object = structuredClone(stored)
  const { kind, metadata, spec, status } = object
  delete metadata.resourceVersion
  metadata.managedFields = Object.fromEntries(
    (metadata.managedFields ?? []).map(({ manager, operation, subresource = '', fieldsV1 }) => [
      `${manager} ${operation} ${subresource}`,
      // Which fields of a status have ever changed depends on which steps its controller happened to see.
      subresource === 'status' ? Object.keys(fieldsV1).sort() : fieldsV1,
    ]),
  )
  // Admission and the quota controller race to write the same counts.
  if (kind === 'ResourceQuota') delete metadata.managedFields['kube-apiserver Update status']
  if (kind !== 'Job') status?.conditions?.sort((a, b) => a.type.localeCompare(b.type))
  // Which of these a stuck rollout ends with depends on whether its controller saw the new ReplicaSet's first status.
  for (const condition of kind === 'Deployment' ? (status?.conditions ?? []) : [])
    if (/^(NewReplicaSetCreated|FoundNewReplicaSet|ReplicaSetUpdated)$/.test(condition.reason))
      Object.assign(condition, { reason: 'UNDER WAY', message: /".*"/.exec(condition.message)[0] })
  if (kind === 'ReplicaSet') {
    status.observedGeneration -= metadata.generation
    delete metadata.generation
  }
  if (kind === 'Pod') delete spec.nodeName
  if (object.data?.['ca.crt']) object.data['ca.crt'] = 'CERTIFICATE'
  return object
}
