import { oldestFirst } from '../../../kube/kind.js'
import type { PersistentVolumeClaim } from '../../../kube/kinds.js'
import type { Call } from '../call.js'
import type { Stored } from '../objects/types.js'

const protections: Record<string, string> = {
  persistentvolumeclaims: 'kubernetes.io/pvc-protection',
  persistentvolumes: 'kubernetes.io/pv-protection',
}

/** A new claim or volume gets the finalizer that protects it, and a claim gets the default storage class. */
export function withClaimDefaults({ store, resource }: Call, object: Stored): Stored {
  const protection = protections[resource]
  if (!protection) return object
  const finalizers = [...new Set([...(object.metadata.finalizers ?? []), protection])]
  const guarded = { ...object, metadata: { ...object.metadata, finalizers } }
  const { spec } = object as Stored & PersistentVolumeClaim
  if (resource === 'persistentvolumes' || spec?.storageClassName !== undefined) return guarded
  const newest = store
    .list('storageclasses.storage.k8s.io')
    .filter(
      ({ metadata }) => metadata.annotations?.['storageclass.kubernetes.io/is-default-class'] === 'true',
    )
    .sort((a, b) => oldestFirst(b, a))[0]
  return newest ? { ...guarded, spec: { ...spec, storageClassName: newest.metadata.name } } : guarded
}
