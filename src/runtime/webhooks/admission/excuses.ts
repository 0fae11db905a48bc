import { equal } from '../../../kube/json.js'
import type { KubeObject, ObjectMeta, OwnerReference } from '../../../kube/kind.js'

/** The server keeps these itself, whatever a request says of them. `managedFields` decide nothing about the object. */
const bookkeeping = {
  uid: undefined,
  resourceVersion: undefined,
  generation: undefined,
  creationTimestamp: undefined,
  deletionTimestamp: undefined,
  deletionGracePeriodSeconds: undefined,
  managedFields: undefined,
}

/**
 * Whether an update does nothing but remove finalizers and owner references, if that. No admission sees such an
 * update, so that none can make an object, or its owner, undeletable.
 */
export function onlyLetsGo(object: KubeObject, old: KubeObject): boolean {
  const rest = ({ metadata, ...content }: KubeObject): object => ({
    ...content,
    metadata: { ...metadata, ...bookkeeping, finalizers: undefined, ownerReferences: undefined },
  })
  return addsNoHold(object.metadata, old.metadata) && equal(rest(object), rest(old))
}

function addsNoHold({ finalizers = [], ownerReferences = [] }: ObjectMeta, old: ObjectMeta): boolean {
  const oldFinalizers = new Set(old.finalizers)
  const oldOwners = new Map(old.ownerReferences?.map((owner) => [owner.uid, owner]))
  const isKept = (owner: OwnerReference, was = oldOwners.get(owner.uid)): boolean =>
    // The garbage collector unblocks an owner to get out of a cycle of foreground deletions.
    equal(owner, was) || equal(owner, { ...was, blockOwnerDeletion: false })
  return finalizers.every((name) => oldFinalizers.has(name)) && ownerReferences.every((each) => isKept(each))
}

const listIn = (object: string): string => `${object}.metadata[?f].orValue([])`

// It is stricter than `onlyLetsGo`, which judges the rest. Long lists would pass the server's limit on cost.
const letsGoInCel = [
  'size(object) == size(oldObject)',
  'object.all(f, f == "metadata" || object[?f] == oldObject[?f])',
  '["labels", "annotations", "generateName"].all(f, object.metadata[?f] == oldObject.metadata[?f])',
  `["finalizers", "ownerReferences"].all(f, size(${listIn('object')}) + size(${listIn('oldObject')}) <= 200 && ` +
    `${listIn('object')}.all(each, each in ${listIn('oldObject')}))`,
].join(' && ')

/** Has the API server excuse these itself, so that a deletion can end while no replica answers, whatever its size. */
export const unlessLettingGo = {
  name: 'evenkeel.dev/not-letting-go',
  expression:
    'request.operation == "DELETE" ? !has(oldObject.metadata.deletionTimestamp) : ' +
    `request.operation != "UPDATE" || !(${letsGoInCel})`,
}

// The Deployment controller writes this with the status, and a rollout stops if it cannot.
const revision = 'deployment.kubernetes.io/revision'

/** Whether a write of the status changes metadata too, in a way that an admission should see. */
export function editsMetadata(object: KubeObject, old: KubeObject): boolean {
  const metadataOf = ({ apiVersion, kind, metadata }: KubeObject): KubeObject => {
    const annotations = { ...metadata.annotations }
    if (kind === 'Deployment') delete annotations[revision]
    return { apiVersion, kind, metadata: { ...metadata, annotations } }
  }
  return !onlyLetsGo(metadataOf(object), metadataOf(old))
}

/** Has the API server keep other writes of the status to itself, so that they work while no replica answers. */
export const unlessOnlyStatus = (subresources: readonly string[]): { name: string; expression: string } => ({
  name: 'evenkeel.dev/not-only-status',
  expression:
    `!has(request.subResource) || !(request.subResource in ${JSON.stringify(subresources)}) || ` +
    `["labels", "annotations", "finalizers", "ownerReferences"].exists(f, object.metadata[?f] != oldObject.metadata[?f])`,
})
