import { TransientError } from '../../../failure/errors.js'
import { clone, equal } from '../../../kube/json.js'
import { keyOf, type KubeObject } from '../../../kube/kind.js'
import { forgetAnnotation, outsideAnnotation, outsideFinalizer } from '../../ownership/marks.js'
import {
  heldText,
  heldIn,
  labelOf,
  outsideOf,
  recordTextOf,
  storedRecordOf,
  type HeldId,
  type OutsideEntry,
  type OutsideRecord,
} from '../../ownership/outside-record.js'
import type { Reconciliation } from '../../reconcile/reconciliation.js'
import { guardedPatch } from '../../write/patch.js'
import { readLiveInTurn } from '../../write/reads.js'
import { memoryOf, type OwnerMemory } from './memory.js'

export const hasFinalizer = ({ metadata }: KubeObject): boolean =>
  metadata.finalizers?.includes(outsideFinalizer) ?? false

interface Change {
  entries?: OutsideEntry[]
  round?: number
  rounds?: OutsideRecord['rounds']
  /** Whether the write may go ahead, given the version of the owner that it will name. */
  isStillRight?: (owner: KubeObject) => boolean
  /** Which labels it takes out of a request to forget, so that the request cannot apply to a later resource. */
  answers?: (label: string) => boolean
  dropsFinalizer?: boolean
}

/** One reconcile's reads and writes of what its owner stores about outside resources. */
export class Ledger {
  readonly memory: OwnerMemory
  readonly #run: Reconciliation
  #record: OutsideRecord | undefined
  #held: HeldId[]
  #newNonce: string | undefined

  constructor(run: Reconciliation) {
    const owner = run.reconciled.require()
    this.memory = memoryOf(run, recordTextOf(owner))
    this.memory.lastText = this.memory.text ?? this.memory.lastText
    const { record, held } = outsideOf(owner, this.memory.lastText)
    this.#run = run
    this.#record = record
    this.#held = run.deps.status.isVisible ? held : this.memory.held
    // An id that another process has stored may be that of a create which has only just ended.
    if (this.#held.some(({ id }) => this.memory.held.every((known) => known.id !== id)))
      this.memory.aloneSince = run.deps.world.clock.monotonic()
    this.memory.held = this.#held
  }

  /** Until then, no token has been given to a create. */
  get hasBegun(): boolean {
    return this.#record !== undefined
  }

  /** The object that this one was restored from may have gone on after the backup. */
  get isRestored(): boolean {
    return this.hasBegun && this.#record?.uid !== this.#run.reconciled.loaded?.metadata.uid
  }

  get nonce(): string {
    return this.#record?.nonce ?? (this.#newNonce ??= this.#run.deps.world.id())
  }

  /** For a new entry of an idempotent resource, whose token must not be that of one that has been dropped. */
  get round(): number | undefined {
    return this.#record?.round
  }

  roundAfterForget(label: string): number | undefined {
    const { rounds = {} } = this.#record ?? {}
    return Object.hasOwn(rounds, label) ? rounds[label] : undefined
  }

  get entries(): readonly OutsideEntry[] {
    return this.#record?.entries ?? []
  }

  entry(label: string): OutsideEntry | undefined {
    return this.entries.find((entry) => labelOf(entry) === label)
  }

  held(label: string): HeldId | undefined {
    return this.#held.find((held) => labelOf(held) === label)
  }

  /** Stores an entry, and the finalizer with it. */
  put(entry: OutsideEntry, isStillRight?: Change['isStillRight']): Promise<void> {
    const entries = new Map([...this.entries, entry].map((each) => [labelOf(each), each]))
    return this.#write({ entries: [...entries.values()], isStillRight })
  }

  /** Stores an id, even after an edit, a deletion request or the deadline. */
  async hold(
    entry: OutsideEntry,
    id: string,
    { by, isReference }: Pick<HeldId, 'by' | 'isReference'>,
  ): Promise<void> {
    const { name, key, round, account } = entry
    const owner = this.#run.reconciled.key
    await this.#setHeld(labelOf(entry), {
      name,
      key,
      round,
      account,
      id,
      by,
      isReference,
      owner,
      nonce: this.nonce,
    })
    const stored = this.entry(labelOf(entry))
    if (stored?.claims !== id || stored.account !== account) await this.put({ ...entry, claims: id })
  }

  /** The id goes last. An entry that was left without one would look like a create with no answer. */
  async drop(label: string, isStillRight?: Change['isStillRight']): Promise<void> {
    const round = Math.max(this.round ?? 0, this.entry(label)?.round ?? 0) + 1
    await this.#write({
      round,
      entries: this.entries.filter((entry) => labelOf(entry) !== label),
      answers: (each) => each === label,
      isStillRight,
    })
    this.memory.items.delete(label)
    if (this.held(label)) await this.#setHeld(label, undefined)
  }

  /** The request goes with the last write, so it outlasts any failure. */
  async forget(labels: ReadonlySet<string>): Promise<void> {
    const isForgotten = (entry: OutsideEntry): boolean => labels.has(labelOf(entry))
    const forgotten = this.entries.filter(isForgotten)
    for (const label of forgotten.map(labelOf)) {
      if (this.held(label)) await this.#setHeld(label, undefined)
      this.memory.items.delete(label)
    }
    const round = Math.max(this.round ?? 0, ...forgotten.map((entry) => entry.round ?? 0)) + 1
    await this.#write({
      round,
      rounds: {
        ...this.#record?.rounds,
        ...Object.fromEntries(forgotten.map((entry) => [labelOf(entry), round])),
      },
      entries: this.entries.filter((entry) => !isForgotten(entry)),
      answers: () => true,
    })
  }

  /** Puts back what `kubectl replace` or a restore has dropped. */
  async mend(owner: KubeObject): Promise<void> {
    const isStored = equal(clone(this.#record), storedRecordOf(owner))
    if (this.entries.length > 0 && !(isStored && hasFinalizer(owner))) await this.#write({})
  }

  /** Lets a deleted owner go, provided that it still stands as it did when that was decided. */
  close(): Promise<void> {
    return this.#write({ dropsFinalizer: true, isStillRight: () => !this.#run.reconciled.edited })
  }

  async #setHeld(label: string, held: HeldId | undefined): Promise<void> {
    const { deps, scope, reconciled } = this.#run
    const isOther = (each: HeldId | undefined): boolean => !each || labelOf(each) !== label
    const added = held ? [held] : []
    const all = [...this.#held.filter(isOther), ...added]
    if (deps.status.isVisible)
      await deps.status.editCreatedOnce(scope, (texts) => {
        // An adoption is exclusive only if its claim has stood all the while.
        if (held?.by === 'adopt') this.#requireSameRecord(reconciled.require())
        return [...texts.filter((text) => isOther(heldIn(text))), ...added.map(heldText)]
      })
    this.#held = this.memory.held = all
  }

  /** It names a version of the owner, and goes ahead only if the annotation is the one that the decision rested on. */
  async #write(change: Change): Promise<void> {
    const { scope, reconciled } = this.#run
    const { metadata } = reconciled.require()
    const { entries = [...this.entries], round = this.round, isStillRight = () => true } = change
    const { rounds = this.#record?.rounds } = change
    const uid = this.#record?.uid ?? metadata.uid
    const record = { owner: keyOf(metadata), nonce: this.nonce, uid, round, rounds, entries }
    const text = JSON.stringify(record)
    await guardedPatch(scope, {
      operation: 'patch',
      kind: reconciled.kind,
      address: reconciled.address,
      patchFor: (owner) => {
        this.#requireSameRecord(owner)
        if (!isStillRight(owner)) this.#startAgain()
        const annotations = { ...requestLeftBy(owner, change), [outsideAnnotation]: text }
        return { metadata: { annotations, finalizers: finalizersOf(owner, change) } }
      },
    })
    // The API server lets a deletion that is already under way pass over a finalizer that has only just been added.
    if (!metadata.finalizers?.includes(outsideFinalizer))
      await readLiveInTurn(scope, reconciled.kind, reconciled.address)
    if (!change.dropsFinalizer) reconciled.require()
    this.memory.text = this.memory.lastText = text
    this.#record = record
  }

  #requireSameRecord(owner: KubeObject): void {
    if (recordTextOf(owner) !== this.memory.text) this.#startAgain()
  }

  #startAgain(): never {
    const { reconciled } = this.#run
    reconciled.markStale()
    throw new TransientError(`${reconciled.key} has changed, so it is reconciled again`)
  }
}

function finalizersOf(owner: KubeObject, { dropsFinalizer }: Change): string[] {
  const { finalizers = [], deletionTimestamp } = owner.metadata
  if (dropsFinalizer) return finalizers.filter((name) => name !== outsideFinalizer)
  // Once deletion has begun, the server refuses a new finalizer.
  return hasFinalizer(owner) || deletionTimestamp ? finalizers : [...finalizers, outsideFinalizer]
}

function requestLeftBy(owner: KubeObject, { answers }: Change): Record<string, string | null> {
  const labels = owner.metadata.annotations?.[forgetAnnotation]?.split(',')
  return labels && answers
    ? { [forgetAnnotation]: labels.filter((label) => !answers(label)).join() || null }
    : {}
}
