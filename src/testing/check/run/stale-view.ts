import type { FaultProxy } from '../../proxy/proxy.js'
import { parseRequest } from '../../proxy/request.js'

/** Stands in for an API server whose cache is behind: a new process's informers list an older version. */
export class StaleView {
  /** The process asked for a list that may be old, so a real server could have answered like this. */
  isPossible = false
  readonly #unlisted: Set<string>
  #hold: { remove(): void } | undefined

  /** @param watched the paths of the informers, as against those of lists that must be current */
  constructor(
    private readonly resourceVersion: string,
    watched: readonly string[],
  ) {
    this.#unlisted = new Set(watched)
  }

  holdWatchesOf(proxy: Pick<FaultProxy, 'holdWatches'>): void {
    this.#hold = proxy.holdWatches()
  }

  catchUp(): void {
    this.#hold?.remove()
  }

  /** The path and query to send in place of a request's own. */
  rewritten(method: string, target: string): string {
    const { verb, path, query } = parseRequest(method, target)
    if (!this.#unlisted.has(path)) return target
    const params = new URLSearchParams(query)
    if (verb === 'list') {
      this.#unlisted.delete(path)
      this.isPossible ||= query.resourceVersion === '0'
      params.set('resourceVersion', this.resourceVersion)
      params.set('resourceVersionMatch', 'Exact')
    } else if (verb === 'watch') {
      // A streaming list is always current. Without this it is refused, and the client falls back to a plain one.
      params.delete('resourceVersionMatch')
    }
    return `${path}?${params.toString()}`
  }
}
