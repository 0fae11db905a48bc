import { keyOf, type Address, type Kind, type KubeObject } from '../../kube/kind.js'
import type { KeyStates, Slot } from '../state/key-states.js'

type Filter = (object: KubeObject) => boolean

const always: Filter = () => true
const topicOf = (kind: Kind, subject: string): string => `${kind.group}/${kind.plural} ${subject}`
const collectionOf = (kind: Kind, namespace = ''): string => topicOf(kind, `${namespace}/*`)

/** Remembers what each object's last reconcile read, so that a change can find its readers. */
export class ReadTracker {
  readonly #readers = new Map<string, Map<string, Filter>>()
  readonly #states: KeyStates
  readonly #topics: Slot<string[]> = {
    dispose: (topics, reader) => {
      for (const topic of topics) {
        const readers = this.#readers.get(topic)
        if (readers?.delete(reader) && readers.size === 0) this.#readers.delete(topic)
      }
    },
  }

  constructor(states: KeyStates) {
    this.#states = states
  }

  /** It read this object, or found it missing. */
  onObject(reader: string, kind: Kind, address: Address): void {
    this.#add(reader, topicOf(kind, keyOf(address)), always)
  }

  /** It listed the objects that pass `filter`. */
  onCollection(reader: string, kind: Kind, namespace: string | undefined, filter = always): void {
    this.#add(reader, collectionOf(kind, namespace), filter)
  }

  clear(reader: string): void {
    this.#states.delete(reader, this.#topics)
  }

  readersOf(kind: Kind, object: KubeObject): string[] {
    if (this.#readers.size === 0) return []
    const { metadata } = object
    return [
      topicOf(kind, keyOf(metadata)),
      collectionOf(kind, metadata.namespace),
      collectionOf(kind),
    ].flatMap((topic) =>
      [...(this.#readers.get(topic) ?? [])].filter(([, filter]) => filter(object)).map(([reader]) => reader),
    )
  }

  #add(reader: string, topic: string, filter: Filter): void {
    const readers = this.#readers.get(topic) ?? new Map<string, Filter>()
    const earlier = readers.get(reader)
    const both: Filter =
      earlier && earlier !== filter ? (object) => earlier(object) || filter(object) : filter
    this.#readers.set(topic, readers.set(reader, both))
    if (!earlier) this.#states.ensure(reader, this.#topics, () => []).push(topic)
  }
}
