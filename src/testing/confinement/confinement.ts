import { AsyncLocalStorage } from 'node:async_hooks'
import { guardSockets } from './sockets.js'
import { describeTarget, type Target } from './targets.js'

/** A connection that confined code tried, and did not get. */
export interface Refusal {
  /** Whose code it was, as given to `run`. */
  caller: string
  /** Such as `storage.example.com:443`. */
  target: string
}

export interface ConfinementOptions {
  allows: (target: Target) => boolean
  /** How to lift the confinement. It ends the message of the error that the code gets. */
  advice: string
  /** Called once for each caller and target, before the code gets its error. */
  onRefusal?: (refusal: Refusal) => void
}

const context = new AsyncLocalStorage<{ confinement: Confinement; caller: string } | undefined>()
const active = new Set<Confinement>()
let unguard = (): void => {}

/**
 * Refuses the connections of the code that `run` starts, and of all that this code starts in turn. The rest of the
 * process is left alone. Each refusal is recorded here, so code that catches its error hides nothing.
 */
export class Confinement {
  readonly #options: ConfinementOptions
  readonly #refusals = new Map<string, Refusal>()

  constructor(options: ConfinementOptions) {
    this.#options = options
    if (active.size === 0) unguard = guardSockets(Confinement.#guard)
    active.add(this)
  }

  get refusals(): Refusal[] {
    return [...this.#refusals.values()]
  }

  /** Calls may be nested, and a refusal names the innermost caller. */
  run<T>(caller: string, work: () => T): T {
    return active.has(this) ? context.run({ confinement: this, caller }, work) : work()
  }

  /** Code that is still running is free from now on. */
  end(): void {
    if (!active.delete(this) || active.size > 0) return
    unguard()
    // Until it is disabled, every promise of the process pays for it.
    context.disable()
  }

  static #guard(this: void, target: Target): Error | undefined {
    const { confinement, caller = '' } = context.getStore() ?? {}
    if (!confinement || !active.has(confinement) || confinement.#options.allows(target)) return undefined
    return confinement.#refuse({ caller, target: describeTarget(target) })
  }

  #refuse(refusal: Refusal): Error {
    const { advice, onRefusal } = this.#options
    const text = describeRefusal(refusal)
    if (!this.#refusals.has(text)) {
      this.#refusals.set(text, refusal)
      unconfined(() => onRefusal?.(refusal))
    }
    // A firewall's code, which clients do not retry.
    return Object.assign(new Error(`${text} ${advice}`), { code: 'EACCES' })
  }
}

/** Names the caller more exactly, if the work is confined at all. */
export function asCaller<T>(caller: string, work: () => T): T {
  const confinement = context.getStore()?.confinement
  return confinement ? confinement.run(caller, work) : work()
}

/** Runs our own work, such as a download, which may connect anywhere even if confined code has started it. */
export const unconfined = <T>(work: () => T): T =>
  context.getStore() ? context.run(undefined, work) : work()

export const describeRefusal = ({ caller, target }: Refusal): string =>
  `A connection to ${target} was refused, since it is outside the cluster. It came from ${caller}.`
