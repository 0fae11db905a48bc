// From the objects that a test writes to those that a cluster would hold.
import { UsageError } from '../../base/usage-error.js'
import { ApiError } from '../../failure/api-error.js'
import { clone } from '../../kube/json.js'
import type { Kind, Manifest } from '../../kube/kind.js'
import { childrenCreatedOnce } from '../../resource/conditions.js'
import type { ControllerConfig } from '../../runtime/define/define-controller.js'
import { statusOf } from '../../runtime/managed-fields/owned-status.js'
import { Identity } from '../../runtime/ownership/identity.js'
import { ownerMark, recordAnnotation } from '../../runtime/ownership/marks.js'
import { ownerOf, recordText } from '../../runtime/ownership/record.js'
import type { ResourceType, Stored } from '../model/objects/types.js'
import { changed } from '../model/objects/write.js'
import { creationTimestamp, uidOf } from './partial-cluster.js'

/** Adds the metadata that the server would. */
export function placed({ apiVersion, kind, namespaced }: Kind, object: Manifest, home: string): Stored {
  const { name = '' } = object.metadata
  const namespace = namespaced ? (object.metadata.namespace ?? home) : undefined
  const system = {
    uid: uidOf(kind, { namespace, name }),
    generation: 1,
    resourceVersion: '',
    creationTimestamp,
  }
  return clone({
    ...object,
    apiVersion,
    kind,
    metadata: { ...system, ...clone(object.metadata), name, namespace },
  })
}

export function identityOf({ apiVersion, kind, metadata }: Manifest): { apiVersion: string; kind: string } {
  if (apiVersion && kind && metadata?.name) return { apiVersion, kind }
  throw new UsageError('Each object in existing needs an apiVersion, a kind and a metadata.name.')
}

/** A child that comes without `managedFields` is taken to be as the controller last applied it. */
export function asChild(config: ControllerConfig, owner: Stored, type: ResourceType, object: Stored): Stored {
  const { managedFields, name } = object.metadata
  const found = managedFields ? undefined : ownerOf(object)
  if (!found) return object
  const lacksRecord = found.link === 'reference' && !found.record && found.uid === owner.metadata.uid
  const child = lacksRecord ? withRecord(config, owner, object) : object
  const isCreatedOnce = childrenCreatedOnce({ status: statusOf(owner) }, object).includes(name)
  return isCreatedOnce ? child : asApplied(type, child, config.fieldManager)
}

/** A test writes only the reference, and should not see a write that adds the record. */
function withRecord(config: ControllerConfig, owner: Stored, child: Stored): Stored {
  const signature = new Identity(config, { id: undefined, controllers: [] }).signature()
  const record = recordText({
    owner: ownerMark(config.kind, owner.metadata),
    uid: owner.metadata.uid,
    ...signature,
  })
  const annotations = { ...child.metadata.annotations, [recordAnnotation]: record }
  return { ...child, metadata: { ...child.metadata, annotations } }
}

const context = { now: () => Date.parse(creationTimestamp), id: () => '', random: () => 0, warn() {} }

/** Records that a field manager has applied the object, or its status. One that no apply would take stays as it is. */
export function asApplied(
  type: ResourceType,
  object: Stored,
  fieldManager: string,
  subresource?: 'status',
): Stored {
  const {
    name,
    namespace,
    labels,
    annotations,
    finalizers,
    ownerReferences,
    managedFields = [],
  } = object.metadata
  const { apiVersion, kind, status } = object
  const body = subresource
    ? { apiVersion, kind, metadata: { name }, status }
    : { ...object, metadata: { name, labels, annotations, finalizers, ownerReferences }, status: undefined }
  try {
    const change = { verb: 'apply', body, name, namespace, fieldManager, subresource } as const
    const { managedFields: ours = [] } = changed(type, undefined, change, context).metadata
    const others = managedFields.filter(
      (entry) => entry.manager !== fieldManager || entry.subresource !== subresource,
    )
    return { ...object, metadata: { ...object.metadata, managedFields: [...others, ...ours] } }
  } catch (error) {
    if (error instanceof ApiError) return object
    throw error
  }
}
