import { fieldOf, isList } from '../../kube/json.js'
import type { Request } from '../../kube/send.js'
import type { ResourceType } from './objects/types.js'
import type { ModelOptions } from './options.js'
import type { Route } from './route.js'
import type { Store } from './store.js'

export interface User {
  username: string
  groups: readonly string[]
  extra?: Record<string, string[]>
}

/** A request for objects, once it has been routed and authorized. */
export interface Call {
  readonly store: Store
  readonly options: ModelOptions
  readonly request: Request
  readonly route: Route
  readonly user: User
  /** The version that the request names. */
  readonly type: ResourceType
  /** Where the objects are stored, such as `deployments.apps`. */
  readonly resource: string
}

/** When a deletion has a body, the server reads no option from its query. */
export function isDryRun({ request: { method, body }, route }: Call): boolean {
  if (method !== 'DELETE' || !body) return route.query.dryRun !== undefined
  const stages = fieldOf(body, 'dryRun')
  return isList(stages) && stages.length > 0
}
