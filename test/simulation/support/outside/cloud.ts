// A service that chooses its own ids, at its worst: each read lags by another amount, and any call may fail or come late.
import { CapacityError } from '../../../../src/index.js'
import type { Random } from '../../../../src/observe/clock.js'
import type { VirtualTime } from '../../../../src/testing/simulation/virtual-time.js'

export const readsLagMs = 2000
const [longestLagMs, longestDelayMs] = [1400, 500]

export interface Disk {
  id: string
  token?: string
  /** Which resource of which owner it was made for, whatever its token. */
  madeFor?: string
  /** Its size over time. `undefined` means deleted. */
  history: { at: number; size: number | undefined }[]
}

/** A process's end of the network. */
export interface Caller {
  enter(work: () => void): void
  /** It may crash or freeze now. */
  onCall(): void
}

export const sizeOf = (disk: Disk | undefined, at = Infinity) =>
  disk?.history.findLast((each) => each.at <= at)?.size

export class Cloud {
  readonly disks = new Map<string, Disk>()
  /** The share of calls that go wrong. */
  faultRate = 0
  readonly faults = { lostReplies: 0, throttled: 0 }
  readonly #lagMs: number

  constructor(
    private readonly time: VirtualTime,
    private readonly random: Random,
    private readonly isIdempotent: boolean,
    private readonly onCreate: (disk: Disk) => void,
  ) {
    this.#lagMs = random() < 0.2 ? 0 : longestLagMs
  }

  get live(): Disk[] {
    return [...this.disks.values()].filter((disk) => sizeOf(disk) !== undefined)
  }

  add(size: number, more: Partial<Disk> = {}): Disk {
    const disk = {
      id: `disk-${this.disks.size + 1}`,
      history: [{ at: this.time.monotonic(), size }],
      ...more,
    }
    this.disks.set(disk.id, disk)
    return disk
  }

  /** `undefined` deletes it. */
  resize(id: string, size: number | undefined): void {
    const disk = this.disks.get(id)
    if (sizeOf(disk) !== undefined) disk?.history.push({ at: this.time.monotonic(), size })
  }

  clientOf(caller: Caller) {
    const past = () => this.time.monotonic() - this.#lagMs * Math.min(1, 1.5 * this.random())
    const withToken = (token: string) => [...this.disks.values()].filter((disk) => disk.token === token)
    return {
      create: (size: number, token: string, madeFor: string) =>
        this.#call(caller, () => {
          // As with the real ones, a token stays used after its disk has been deleted.
          const [earlier] = this.isIdempotent ? withToken(token) : []
          if (earlier) return earlier.id
          if (this.random() < this.faultRate / 4) throw new CapacityError('The account is full')
          const disk = this.add(size, { token, madeFor })
          this.onCreate(disk)
          return disk.id
        }),
      find: (token: string) =>
        this.#call(
          caller,
          (at = past()) => withToken(token).find((disk) => sizeOf(disk, at) !== undefined)?.id,
        ),
      read: (id: string) =>
        this.#call(caller, (size = sizeOf(this.disks.get(id), past())) =>
          size === undefined ? size : { size },
        ),
      update: (id: string, size: number) => this.#call(caller, () => this.resize(id, size)),
      delete: (id: string) => this.#call(caller, () => this.resize(id, undefined)),
    }
  }

  #call<T>(caller: Caller, effect: () => T): Promise<T> {
    const { time, random } = this
    const faults = ['throttled', 'failed', 'lost reply', 'gave up'] as const
    const fault = random() < this.faultRate ? faults[Math.floor(random() * faults.length)] : undefined
    const delay = () => longestDelayMs * random() ** (fault === 'gave up' ? 1 : 6)
    return new Promise<() => T>((resolve) => {
      const reply = (result: () => T) => time.work(delay(), () => caller.enter(() => resolve(result)))
      const fail = (error: unknown) =>
        reply(() => {
          throw error
        })
      if (fault === 'gave up') fail(new Error('The call timed out'))
      time.work(delay(), () => {
        if (fault === 'failed') return fail(new Error('Internal error'))
        if (fault === 'throttled') {
          this.faults.throttled++
          return fail({ status: 429, headers: { 'retry-after': '1' } })
        }
        try {
          const result = effect()
          if (!fault) return reply(() => result)
          this.faults.lostReplies++
          fail(new Error('The connection was reset'))
        } catch (error) {
          fail(error)
        }
      })
      caller.onCall()
    }).then((result) => result())
  }
}
