import { isDryRun, type Call } from '../call.js'
import { scaleType } from '../objects/scale.js'
import type { ResourceType } from '../objects/types.js'
import type { Attempt } from './attempt.js'

const optionKinds = { CREATE: 'CreateOptions', UPDATE: 'UpdateOptions', DELETE: 'DeleteOptions' }

/** The `request` of an AdmissionReview, for a webhook that takes objects of this version. */
export function admissionRequest(call: Call, type: ResourceType, { operation, object, oldObject }: Attempt) {
  const { route, user, request } = call
  const kindOf = (each: ResourceType) => {
    const { group, version, kind } = route.subresource === 'scale' ? scaleType : each
    return { group, version, kind }
  }
  const resourceOf = ({ group, version, plural }: ResourceType) => ({ group, version, resource: plural })
  const dryRun = isDryRun(call)
  const { fieldManager, fieldValidation } = route.query
  const options = operation === 'DELETE' ? request.body : { fieldManager, fieldValidation }
  return {
    kind: kindOf(type),
    resource: resourceOf(type),
    subResource: route.subresource || undefined,
    requestKind: kindOf(call.type),
    requestResource: resourceOf(call.type),
    requestSubResource: route.subresource || undefined,
    name: route.name || object?.metadata.name || undefined,
    namespace:
      (call.resource === 'namespaces' ? (object ?? oldObject)?.metadata.name : route.namespace) || undefined,
    operation,
    userInfo: user,
    object: object ?? null,
    oldObject: oldObject ?? null,
    dryRun,
    options: {
      ...options,
      kind: optionKinds[operation],
      apiVersion: 'meta.k8s.io/v1',
      dryRun: dryRun ? ['All'] : undefined,
    },
  }
}

export type AdmissionRequest = ReturnType<typeof admissionRequest>
