import { isFields, type Fields } from '../../../kube/json.js'
import type { KubeObject } from '../../../kube/kind.js'
import type { Operation, UserInfo } from '../../define/admission-types.js'

/** The API server's AdmissionRequest, as far as it is read. */
export type Request = {
  operation: Operation
  resource?: { group?: string; version?: string; resource?: string }
  subResource?: string
  namespace?: string
  name?: string
  userInfo?: Partial<UserInfo>
  /** A deletion has only `oldObject`. */
  object?: KubeObject | null
  oldObject?: KubeObject | null
  dryRun?: boolean
  options?: { fieldManager?: string } | null
}

export const isRequest = (request: Fields): request is Request =>
  ['CREATE', 'UPDATE', 'DELETE'].some((operation) => request.operation === operation) &&
  [request.subResource, request.namespace, request.name].every((text) => typeof (text ?? '') === 'string') &&
  [request.object, request.oldObject].every(
    (object) => !object || (isFields(object) && isFields(object.metadata)),
  )
