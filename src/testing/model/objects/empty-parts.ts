// A request may have an empty list or map that no client will read back, such as `labels: {}`. For the server it is still
// a difference: it can make a new generation, or a new resource version of an object that looks the same.
import { valueAt } from '../../../kube/json.js'

/** As a symbol it is in no JSON and in no comparison, and a spread copies it. */
const emptyParts = Symbol('emptyParts')

type Marked = object & { [emptyParts]?: readonly string[] }

/** Their paths. */
export const emptyPartsOf = (object: Marked): readonly string[] => object[emptyParts] ?? []

/** For a kind whose generation counts an empty part of this field as a change, although it is not stored. One that gets a default is none. */
export const hasEmptyPartIn = (object: Marked, field: string): boolean =>
  emptyPartsOf(object).some((path) => path.startsWith(field) && !valueAt(object, path.split('.')))

export const withEmptyParts = <T extends Marked>(object: T, paths: readonly string[]): T =>
  emptyPartsOf(object).join() === paths.join() ? object : { ...object, [emptyParts]: paths }
