import { ApiError } from '../../failure/api-error.js'
import type { Response } from '../../kube/send.js'
import type { Call } from './call.js'
import { crds } from './served.js'
import { converted } from './conversion.js'
import { formOf, metadataOf, objectText } from './encoding.js'
import type { Stored } from './objects/types.js'
import { forbidListOption, parseRevision, requestedRevision } from './read.js'
import { isOn } from './route.js'
import { selectionOf } from './selection.js'
import { refusal, statusOf } from './statuses.js'
import { run, type Steps } from './steps.js'
import { withVersion, type StoreEvent } from './store.js'

const bookmarkEveryMs = 60_000

/** An object that has yet to be converted, or the text of one. */
interface Pending {
  type: string
  object: Stored | string
}

/** Resolves when the server ends the watch. */
export function watch(call: Call): Promise<Response> {
  const { resourceVersionMatch: match, sendInitialEvents } = call.route.query
  if (sendInitialEvents && match !== 'NotOlderThan') {
    const why = 'sendInitialEvents requires setting resourceVersionMatch to NotOlderThan'
    forbidListOption('resourceVersionMatch', why)
  }
  if (match && !sendInitialEvents) {
    const why = 'resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided'
    forbidListOption('resourceVersionMatch', why)
  }
  return new Promise((resolve, reject) => new Watch(call, resolve, reject).start())
}

class Watch {
  readonly #call: Call
  readonly #isSelected: (object: Stored) => boolean
  /** Changes up to this revision are not reported. */
  readonly #from: number
  /** Events wait here while a webhook converts an earlier one. */
  readonly #pending: Pending[] = []
  readonly #cleanups: (() => void)[] = []
  #cancelBookmark: (() => void) | undefined
  #hasEnded = false

  constructor(
    call: Call,
    private readonly resolve: (response: Response) => void,
    private readonly reject: (reason: unknown) => void,
  ) {
    this.#call = call
    this.#isSelected = selectionOf(call)
    const { resourceVersion, sendInitialEvents } = call.route.query
    if (isOn(sendInitialEvents)) requestedRevision(call)
    this.#from = (!isOn(sendInitialEvents) && parseRevision(resourceVersion)) || call.store.revision
  }

  start(): void {
    const { store, options, request, route, resource } = this.#call
    const { resourceVersion, sendInitialEvents, allowWatchBookmarks, timeoutSeconds } = route.query
    if (this.#from < store.oldestRevision) {
      const message = `too old resource version: ${this.#from} (${store.oldestRevision})`
      return this.#fail(refusal({ code: 410, message }))
    }
    const abort = (): void => this.#end(() => this.reject(request.signal?.reason))
    request.signal?.addEventListener('abort', abort)
    this.#cleanups.push(() => request.signal?.removeEventListener('abort', abort))
    if (Number(timeoutSeconds) > 0)
      this.#cleanups.push(options.clock.after(Number(timeoutSeconds) * 1000, () => this.#end(), 'timeout'))
    if (isOn(allowWatchBookmarks)) this.#bookmarkLater()

    // All of the past is queued before any of it is sent, since the receiver may write.
    const lists = sendInitialEvents ? isOn(sendInitialEvents) : !Number(resourceVersion ?? '')
    for (const object of lists ? store.list(resource, route.namespace) : [])
      if (this.#isSelected(object)) this.#pending.push({ type: 'ADDED', object })
    if (isOn(sendInitialEvents) && isOn(allowWatchBookmarks))
      this.#pending.push(this.#bookmark({ 'k8s.io/initial-events-end': 'true' }))
    for (const event of store.since(this.#from)) {
      const seen = this.#seen(event)
      if (seen) this.#pending.push(seen)
    }
    const replayed = Math.max(this.#from, store.revision)
    this.#cleanups.push(store.subscribe((event) => event.revision > replayed && this.#onChange(event)))
    void run(this.#flush())
  }

  #onChange(event: StoreEvent): void {
    const seen = this.#seen(event)
    if (seen) return this.#send(seen)
    const { resource, before, after } = event
    // The server builds a custom resource's storage anew when its definition changes.
    if (
      resource === crds &&
      before?.metadata.name === this.#call.resource &&
      !isSameDefinition(before, after)
    )
      this.#end()
  }

  /** An object that leaves the selection is reported as deleted, as it last was. */
  #seen({ resource, before, after, revision }: StoreEvent): Pending | undefined {
    if (resource !== this.#call.resource) return undefined
    const was = before && this.#isSelected(before)
    if (after && this.#isSelected(after)) return { type: was ? 'MODIFIED' : 'ADDED', object: after }
    return was ? { type: 'DELETED', object: withVersion(before, revision) } : undefined
  }

  #bookmark(annotations?: Record<string, string>): Pending {
    const { type, store } = this.#call
    const metadata = { resourceVersion: String(Math.max(this.#from, store.revision)), annotations }
    const whole = { kind: type.kind, apiVersion: type.apiVersion, metadata }
    return {
      type: 'BOOKMARK',
      object: JSON.stringify(formOf(this.#call) === 'metadata' ? metadataOf(whole) : whole),
    }
  }

  #bookmarkLater(): void {
    const send = (): void => {
      this.#bookmarkLater()
      this.#send(this.#bookmark())
    }
    this.#cancelBookmark = this.#call.options.clock.after(bookmarkEveryMs, send, 'timeout')
  }

  #send(event: Pending): void {
    if (this.#pending.push(event) === 1) void run(this.#flush())
  }

  *#flush(): Steps<void> {
    const call = this.#call
    try {
      for (const { type, object } of this.#pending) {
        const text =
          typeof object === 'string' ? object : objectText(call, yield* converted(call, object, call.type))
        this.#write(type, text)
      }
      this.#pending.length = 0
    } catch (error) {
      if (error instanceof ApiError) this.#fail(error)
      else this.#end(() => this.reject(error))
    }
  }

  #write(type: string, object: string): void {
    if (!this.#hasEnded)
      void this.#call.request.onChunk?.(Buffer.from(`{"type":"${type}","object":${object}}\n`))
  }

  #fail(error: ApiError): void {
    this.#write('ERROR', JSON.stringify(statusOf(error)))
    this.#end()
  }

  #end(settle = () => this.resolve({ code: 200, body: '' })): void {
    this.#hasEnded = true
    this.#cancelBookmark?.()
    for (const cleanup of this.#cleanups.splice(0)) cleanup()
    settle()
  }
}

const isSameDefinition = (before: Stored, after: Stored | undefined): boolean =>
  before.metadata.generation === after?.metadata.generation
