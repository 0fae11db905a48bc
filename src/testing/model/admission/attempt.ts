import type { Stored } from '../objects/types.js'

/** A write as admission sees it. Its objects are in the request's version. */
export interface Attempt {
  operation: 'CREATE' | 'UPDATE' | 'DELETE'
  /** A deletion has none. */
  object?: Stored
  /** A creation has none. */
  oldObject?: Stored
}

/** The name by which a refusal calls the object. */
export function nameOf({ object, oldObject }: Attempt): string {
  const metadata = (object ?? oldObject)?.metadata
  return metadata?.name || (metadata?.generateName ?? '')
}
