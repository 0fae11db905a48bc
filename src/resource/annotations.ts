import { z } from 'zod'
import { isFields } from '../kube/json.js'

/** A CEL rule that the API server checks on each write. */
export interface ValidationRule {
  rule: string
  message?: string
  messageExpression?: string
  fieldPath?: string
  reason?: 'FieldValueInvalid' | 'FieldValueForbidden' | 'FieldValueRequired' | 'FieldValueDuplicate'
  optionalOldSelf?: boolean
}

/** What `.meta()` on a zod schema can say about its CRD. Keys that start with `x-kubernetes-` pass through too. */
export interface SchemaMeta {
  /** CEL rules for this field. */
  rules?: ValidationRule[]
  /** Makes a list of objects a map with these keys, so that several managers can share it. */
  listMapKeys?: string[]
  /** The most entries that the API server allows in a record. */
  maxProperties?: number
  /** The most characters that the API server allows, for text whose schema has no `.max()`, such as a union. */
  maxLength?: number
}

declare module 'zod' {
  // eslint-disable-next-line @typescript-eslint/no-empty-object-type -- merging is how zod takes new keys
  interface GlobalMeta extends SchemaMeta {}
}

/**
 * An object that is stored as it is given, and typed as `T` without being checked.
 *
 * @example
 * z.object({ volumes: z.array(freeForm<Volume>()) })
 */
export function freeForm<T extends object = Record<string, unknown>>(): z.ZodType<T, T> {
  return z.custom<T>(isFields, 'expected an object').meta({ 'x-kubernetes-preserve-unknown-fields': true })
}
