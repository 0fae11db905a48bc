import type { KubeObject } from '../../../kube/kind.js'
import type { Problems } from './errors.js'
import type { NameRule } from './names.js'
import type { WriteContext } from './types.js'

/** What is special about writing one kind. A field that is set to `undefined` counts as absent. */
export interface Strategy<T extends KubeObject> {
  /** Default: a DNS subdomain. */
  nameRule?: NameRule
  /** The part whose changes `metadata.generation` counts. A kind without this has no generation. */
  generation?(object: T): unknown
  /** What a write to `status` cannot change besides the spec. */
  keptInStatusWrite?: readonly string[]
  /** The status of a new object. */
  firstStatus?(object: T, context: WriteContext): unknown
  /** The paths of the defaults that an object is stored without, and gets when it is read. */
  storedWithout?(object: T, isNew: boolean): string[]
  create?(object: T, context: WriteContext): T
  update?(object: T, current: T, context: WriteContext, subresource?: string): T
  updateStatus?(object: T, current: T): T
  /** Parts that did not change are the same objects as in `current`. */
  check?(object: T, problems: Problems, current: T | undefined, subresource?: string): void
  checkStatus?(object: T, problems: Problems, current: T): void
}

export const specOf = (object: KubeObject & { spec?: unknown }): unknown => object.spec
