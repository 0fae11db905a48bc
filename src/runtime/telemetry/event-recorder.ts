import { hostname } from 'node:os'
import type { Client } from '../../kube/client-types.js'
import type { KubeObject } from '../../kube/kind.js'
import { Event } from '../../kube/kinds.js'
import { microTime } from '../../kube/time.js'
import type { World } from '../../kube/world.js'
import type { Logger } from '../../observe/logger.js'
import { messageOf } from '../../base/usage-error.js'
import { asReason, shorten } from '../../resource/conditions.js'

export interface EventText {
  type: 'Normal' | 'Warning'
  reason: string
  message: string
}

interface Series {
  name: string
  count: number
  sentAt: number
}

const mostQueued = 1000
const mostSeries = 4096
const repeatEveryMs = 60_000
// The server forgets an Event after an hour.
const seriesLifeMs = 30 * 60_000

/** Sends Events one at a time in the background. They are hints, so one that cannot be sent is dropped. */
export class EventRecorder {
  readonly #client: Client
  readonly #world: World
  readonly #log: Logger
  readonly #series = new Map<string, Series>()
  #sending = Promise.resolve()
  #queued = 0

  constructor(client: Client, world: World, log: Logger) {
    this.#client = client
    this.#world = world
    this.#log = log
  }

  get queued(): number {
    return this.#queued
  }

  /** Repeats fold into one Event, whose count is updated at most once a minute. */
  record(reporter: string, object: KubeObject, text: EventText): void {
    const { apiVersion, kind, metadata } = object
    const { name, namespace, uid } = metadata
    const now = this.#world.clock.now()
    const note = shorten(text.message, 1024)
    const id = JSON.stringify([reporter, uid, text.type, text.reason, note])
    const home = namespace ?? 'default'

    const known = this.#series.get(id)
    if (known && now - known.sentAt < seriesLifeMs) {
      const series = { count: ++known.count, lastObservedTime: microTime(now) }
      if (series.count > 2 && now - known.sentAt < repeatEveryMs) return
      known.sentAt = now
      return this.#send(id, () =>
        this.#client.patch(Event, { namespace: home, name: known.name }, { series }),
      )
    }

    const stem = name
      .toLowerCase()
      .replace(/[^a-z\d]+/g, '-')
      .slice(0, 200)
      .replace(/^-|-$/g, '')
    const eventName = `${stem || 'object'}.${this.#world.id()}`
    if (this.#series.size >= mostSeries) this.#series.clear()
    this.#series.set(id, { name: eventName, count: 1, sentAt: now })
    this.#send(id, () =>
      this.#client.create(Event, {
        metadata: { name: eventName, namespace: home },
        regarding: { apiVersion, kind, namespace, name, uid },
        eventTime: microTime(now),
        type: text.type,
        reason: asReason(text.reason),
        note,
        action: 'Reconcile',
        reportingController: reporter,
        reportingInstance: hostname().slice(0, 128),
      }),
    )
  }

  /** Resolves when what has been recorded so far is sent or dropped. */
  flushed(): Promise<void> {
    return this.#sending
  }

  #send(id: string, request: () => Promise<unknown>): void {
    if (this.#queued >= mostQueued) return void this.#series.delete(id)
    this.#queued++
    this.#sending = this.#sending.then(async () => {
      try {
        await request()
      } catch (error) {
        this.#series.delete(id)
        this.#log.debug({ error: messageOf(error) }, 'Dropped an Event')
      }
      this.#queued--
    })
  }
}
