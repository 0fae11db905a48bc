import { TerminalError } from '../../failure/errors.js'
import { keyOf, type Kind, type KubeObject } from '../../kube/kind.js'
import { poolOf, type RecordedState } from '../../resource/conditions.js'
import { decode } from '../cache/decode.js'
import type { CachedReader, Limit } from '../define/controller-types.js'
import type { KeyStates, Slot } from '../state/key-states.js'
import { CountedPools, type Claim } from './counted-pools.js'

/** What this controller has recorded about an object. */
export interface StatusReader {
  read(object: KubeObject): RecordedState
  /** Whether the object is known to be Ready or Stalled. */
  isSettled(object: KubeObject): boolean
  /** Whether it is certain that this controller has never reconciled the object. */
  isUnseen(object: KubeObject): boolean
  createdOnce(object: KubeObject): string[]
}

export interface LimitsOptions {
  kind: Kind
  limits: readonly Limit[]
  status: StatusReader
  states: KeyStates
  /** What `max` reads with, for one object. */
  readerFor: (object: KubeObject) => CachedReader
  /** An object that was waiting has been given its slots. */
  onAcquired: (key: string) => void
}

interface Demand {
  claims: Claim[]
  /** The claims whose `holds` function says that the object is using them. */
  inUse: Claim[]
}

/** Applies a controller's `limits` to its objects: who has a slot, and who is next in line for one. */
export class Limits {
  readonly #options: LimitsOptions
  readonly #pools = new CountedPools<string>()
  /** The object behind each key in the pools, so that a new object does not inherit slots with its name. */
  readonly #uid: Slot<string> = {
    dispose: (_, key) => {
      this.#pools.release(key)
      this.#grantFreeSlots()
    },
  }

  constructor(options: LimitsOptions) {
    this.#options = options
  }

  /**
   * Works out from stored objects, oldest first, which were using a slot when the last process ended.
   * `isCreating` says whether an object has a child that `createOnce` made and has not finished recording.
   */
  rebuild(objects: readonly KubeObject[], isCreating: (object: KubeObject) => boolean): void {
    const { status } = this.#options
    const mayBeRunning: KubeObject[] = []
    for (const object of objects) {
      const { claims, inUse } = this.#demandOrNone(object)
      const parkedIn = poolOf(status.read(object).standing)
      const waiting = claims.some(({ pool }) => pool === parkedIn)
      if (isCreating(object)) this.#take(object, claims)
      else if (waiting) continue
      else if (inUse.length > 0 && !status.isUnseen(object)) this.#take(object, inUse)
      else if (status.createdOnce(object).length > 0) mayBeRunning.push(object)
    }
    // These go first: they created a child, and the process may have ended before their status could say so.
    for (const object of mayBeRunning) this.request(object)
    for (const object of objects) if (!status.read(object).nextRetryTime) this.request(object)
  }

  /** Puts an object in line as soon as it is seen, so that the order of reconciles cannot change who goes first. */
  request(object: KubeObject): void {
    if (object.metadata.deletionTimestamp || this.#needsNoSlot(object)) return
    const { claims } = this.#demandOrNone(object)
    // An earlier object of this name may still be in a reconcile, so its slots are left for `acquire` to free.
    if (claims.length === 0 || this.#hasPredecessor(object)) return
    this.#joinLine(object, claims)
    this.#grantFreeSlots()
  }

  /** Takes the object's slots. If it cannot have them yet, it waits in line and this returns the full pool. */
  acquire(object: KubeObject): string | undefined {
    if (this.#needsNoSlot(object)) return undefined
    const key = keyOf(object.metadata)
    if (this.#hasPredecessor(object)) this.release(key)
    if (this.#pools.holds(key)) return undefined
    const { claims } = this.#demandOf(object)
    this.#joinLine(object, claims)
    this.#grantFreeSlots(key)
    if (this.#pools.holds(key)) return undefined
    // Naming the same pool as before, while it is still full, saves a status write.
    const parkedIn = poolOf(this.#options.status.read(object).standing)
    return this.#pools.firstFull([...claims.filter(({ pool }) => pool === parkedIn), ...claims])?.pool
  }

  /** Frees the slots that the object no longer uses. Call it when a reconcile has run to its end. */
  releaseUnused(object: KubeObject): void {
    const key = keyOf(object.metadata)
    const { inUse } = this.#demandOrNone(object)
    const keepsSome = inUse.length > 0 && (this.#pools.holds(key) || !object.metadata.deletionTimestamp)
    if (!keepsSome) return this.release(key)
    this.#take(object, inUse)
    this.#grantFreeSlots()
  }

  /** Frees all of a key's slots, or its place in line. */
  release(key: string): void {
    this.#options.states.delete(key, this.#uid)
  }

  #needsNoSlot(object: KubeObject): boolean {
    const { limits, status, kind } = this.#options
    if (!status.isSettled(object)) return false
    try {
      return !limits.some((limit) => limit.wants?.(decode(kind, object)))
    } catch {
      // An object that cannot be read starts no work, and its reconcile reports why.
      return true
    }
  }

  /** Whether a deleted object with the same name still has slots, or a place in line. */
  #hasPredecessor({ metadata }: KubeObject): boolean {
    const uid = this.#options.states.get(keyOf(metadata), this.#uid)
    return uid !== undefined && uid !== metadata.uid
  }

  #take({ metadata }: KubeObject, claims: readonly Claim[]): void {
    this.#options.states.set(keyOf(metadata), this.#uid, metadata.uid)
    this.#pools.take(keyOf(metadata), claims)
  }

  #joinLine({ metadata }: KubeObject, claims: readonly Claim[]): void {
    this.#options.states.set(keyOf(metadata), this.#uid, metadata.uid)
    this.#pools.request(keyOf(metadata), claims, Date.parse(metadata.creationTimestamp))
  }

  #grantFreeSlots(asking?: string): void {
    for (const key of this.#pools.grant()) if (key !== asking) this.#options.onAcquired(key)
  }

  #demandOf(stored: KubeObject): Demand {
    const object = decode(this.#options.kind, stored)
    const demand: Demand = { claims: [], inUse: [] }
    for (const limit of this.#options.limits) {
      const pool = typeof limit.pool === 'function' ? limit.pool(object) : limit.pool
      if (pool === undefined) continue
      const max =
        typeof limit.max === 'function' ? limit.max(object, this.#options.readerFor(stored)) : limit.max
      if (!(max >= 0)) throw new TerminalError(`The max of pool ${pool} is ${max}. It must be 0 or more.`)
      demand.claims.push({ pool, max })
      if (limit.holds(object)) demand.inUse.push({ pool, max })
    }
    return demand
  }

  /** An object that makes a limit's function throw claims nothing. Its own reconcile reports the error. */
  #demandOrNone(stored: KubeObject): Demand {
    try {
      return this.#demandOf(stored)
    } catch {
      return { claims: [], inUse: [] }
    }
  }
}
