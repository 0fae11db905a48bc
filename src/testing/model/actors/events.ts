import { ApiError } from '../../../failure/api-error.js'
import type { Kind, KubeObject, Manifest } from '../../../kube/kind.js'
import { Event } from '../../../kube/kinds.js'
import type { Fields } from '../../../kube/json.js'
import type { ActorContext } from './context.js'

/** Kubernetes' controllers write Events in the older group. */
const CoreEvent: Kind<KubeObject & Fields, Manifest & Fields> = {
  ...Event,
  group: '',
  apiVersion: 'v1',
  types: undefined,
  parse: undefined,
}

// From the tenth message on, the Events with one reason are combined. After a burst, an object gets one now and then.
const mostSeparate = 9
const burst = 25
const refillMs = 300_000

/** What has been reported about one object. */
interface History {
  since: number
  sent: number
  /** The name of each Event, by its reason and message. */
  names: Map<string, string>
}

/** Writes one controller's Warning Events. */
export class Recorder {
  readonly #histories = new Map<string, History>()

  constructor(
    private readonly context: ActorContext,
    private readonly component: string,
  ) {}

  forget({ metadata }: KubeObject): void {
    this.#histories.delete(metadata.uid)
  }

  /** An Event that the server refuses is dropped. */
  async warn(object: KubeObject, reason: string, text: string): Promise<void> {
    const { client, clock, timestamp } = this.context
    const { uid, resourceVersion, name: objectName, namespace = 'default' } = object.metadata
    const history = this.#histories.get(uid) ?? {
      since: clock.now(),
      sent: 0,
      names: new Map<string, string>(),
    }
    this.#histories.set(uid, history)
    if (history.sent + 1 > burst + (clock.now() - history.since) / refillMs) return
    history.sent++

    const isCombined = history.names.size >= mostSeparate && !history.names.has(`${reason} ${text}`)
    const key = isCombined ? reason : `${reason} ${text}`
    const message = isCombined ? `(combined from similar events): ${text}` : text
    const name = history.names.get(key) ?? `${objectName.slice(0, 236)}.${this.#nextSuffix()}`
    history.names.set(key, name)

    const earlier = this.context.get(CoreEvent, { namespace, name })
    const { apiVersion, kind } = object
    const written = earlier
      ? client.patch(CoreEvent, earlier, {
          message,
          count: Number(earlier.count) + 1,
          lastTimestamp: timestamp,
        })
      : client.create(CoreEvent, {
          metadata: { namespace, name },
          involvedObject: {
            apiVersion,
            kind,
            namespace: object.metadata.namespace,
            name: objectName,
            uid,
            resourceVersion,
          },
          type: 'Warning',
          reason,
          message,
          count: 1,
          firstTimestamp: timestamp,
          lastTimestamp: timestamp,
          source: { component: this.component },
          reportingComponent: this.component,
        })
    await written.catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error
    })
  }

  /** The time in nanoseconds, made unique. */
  #nextSuffix(): string {
    const { clock, server } = this.context
    return (BigInt(Math.floor(clock.now())) * 1_000_000n + BigInt(server.store.revision)).toString(16)
  }
}
