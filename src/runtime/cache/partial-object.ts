import type { KubeObject } from '../../kube/kind.js'

/** Stands in the cache for an object that no controller has a use for, as far as is known. */
export class PartialObject implements KubeObject {
  apiVersion: string
  kind: string
  metadata: KubeObject['metadata']

  constructor({ apiVersion, kind, metadata }: KubeObject) {
    this.apiVersion = apiVersion
    this.kind = kind
    // `kubectl apply` keeps a copy of the whole object in an annotation.
    this.metadata = { ...metadata, annotations: undefined, managedFields: undefined }
  }
}

export const isPartial = (object: KubeObject): boolean => object instanceof PartialObject
