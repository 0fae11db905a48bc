import type { KubeObject } from '../../../kube/kind.js'
import type { Operation } from '../../define/admission-types.js'

export interface Change {
  operation: Operation
  /** On `DELETE`, the stored object. */
  object: KubeObject
  old: KubeObject | undefined
  dryRun: boolean
  /** What the request must hold in order to store this instead of `object`. */
  requestFor(mutated: KubeObject): KubeObject
}
