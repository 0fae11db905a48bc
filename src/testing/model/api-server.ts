import { ApiError } from '../../failure/api-error.js'
import type { Request, Response, Send } from '../../kube/send.js'
import { newClusterStore } from './bootstrap.js'
import type { User } from './call.js'
import { requestsFor } from './crds.js'
import { respond } from './encoding.js'
import { NotModelled } from './objects/types.js'
import type { ModelOptions } from './options.js'
import { administrator, userOf } from './rbac.js'
import { handle } from './router.js'
import { crdOf, crds } from './served.js'
import { refusal, statusOf } from './statuses.js'
import { run, type Steps } from './steps.js'
import type { Store, StoreEvent } from './store.js'

export type { ModelOptions }

/** A model of a Kubernetes API server. It has no controllers but those that a real one runs inside itself. */
export class ApiServer {
  readonly store: Store
  readonly options: ModelOptions
  /** The CRDs that may need a new status, or the next step of their deletion. */
  readonly #changedCrds = new Set<string>()

  /** By default it has the namespaces, service accounts and roles of a new cluster. */
  constructor(options: ModelOptions, store: Store = newClusterStore()) {
    this.options = options
    this.store = store
    store.subscribe((event) => this.#noteCrds(event))
  }

  /**
   * Acts as an administrator, or as the user in the header `impersonate-user`. Unless a webhook must be called, the
   * request has been carried out when this returns.
   */
  readonly send: Send = (request) => this.sendAs(userOf(request), request)

  /** As {@link send}, for a user who has signed in. */
  async sendAs(user: User, request: Request): Promise<Response> {
    request.signal?.throwIfAborted()
    return run(this.#answer(user, request))
  }

  /** Another server with the same objects, and with no watches and no history. */
  fork(options: ModelOptions): ApiServer {
    return new ApiServer(options, this.store.fork())
  }

  *#answer(user: User, request: Request): Steps<Response> {
    const response = yield* this.#respond(user, request)
    for (const name of this.#changedCrds) {
      this.#changedCrds.delete(name)
      for (const next of requestsFor(this.store, name, this.options.clock.now()))
        yield* this.#respond(administrator, { ...next, timeoutMs: request.timeoutMs })
    }
    return response
  }

  *#respond(user: User, request: Request): Steps<Response> {
    try {
      return yield* handle(this.store, this.options, user, request)
    } catch (error) {
      if (request.signal?.aborted && error === request.signal.reason) throw error
      if (error instanceof ApiError) return responseTo(error)
      if (!(error instanceof NotModelled)) throw error
      this.options.onUnknown?.(error.message)
      const message = `The in-memory API server does not model ${error.message}. Use a real cluster for this.`
      return responseTo(refusal({ code: 501, reason: 'NotImplemented', message }))
    }
  }

  #noteCrds({ resource, type, after }: StoreEvent): void {
    if (resource === crds && after) this.#changedCrds.add(after.metadata.name)
    // The names of a CRD that is gone are free for others.
    else if (resource === crds)
      for (const { metadata } of this.store.list(crds)) this.#changedCrds.add(metadata.name)
    else if (type.custom && !after && crdOf(this.store, resource)?.metadata.deletionTimestamp)
      this.#changedCrds.add(resource)
  }
}

export function responseTo(error: ApiError): Response {
  const response = respond(statusOf(error), error.code)
  const seconds = error.details?.retryAfterSeconds
  return seconds ? { ...response, retryAfter: String(seconds) } : response
}
