import { keyOf } from '../../../kube/kind.js'
import { resourceOf, type ProxiedRequest } from '../../proxy/request.js'

/** The failed writes of one process. */
export class WriteErrors {
  #hasFailed = false
  /** By target. These are an everyday thing for a program that reads from a cache. */
  readonly #conflicts = new Set<string>()

  /** After any other error than a conflict, a later success may be that of another handler. */
  get mayAwaitRetry(): boolean {
    return this.#hasFailed || this.#conflicts.size > 0
  }

  /** The run is as it should be, so no conflict has left work undone. */
  forgetConflicts(): void {
    this.#conflicts.clear()
  }

  record(request: ProxiedRequest, code: number): void {
    const target = `${request.verb} ${resourceOf(request)} ${keyOf(request)} ${request.subresource}`
    if (code > 0 && code < 400) this.#conflicts.delete(target)
    else if (code === 409 && request.serverCode === 409) this.#conflicts.add(target)
    else this.#hasFailed = true
  }
}
