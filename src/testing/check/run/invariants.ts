import type { Clock } from '../../../observe/clock.js'
import type { Write } from '../scenario/plan.js'
import { problem, problemsFrom } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'

interface Breach {
  name: string
  step: number
  problem: Problem
  isOfCall: boolean
  /** The write was not one to a status, and the invariant has not held since. */
  awaitsStatus: boolean
}

export interface InvariantsOptions {
  invariants: Readonly<Record<string, () => unknown>>
  /** Those that are known not to hold between writes. */
  atRestOnly: Iterable<string>
  /** An invariant that takes longer is waiting for the controller. */
  limitMs: number
  clock: Clock
  /** Changes whenever the scenario writes. */
  scenarioVersion(): Promise<number>
  note(line: string): void
}

/**
 * Checks invariants around each write of the controller's. A write is blamed only for one that held just before it.
 * One that others break, or that only waits for a status to catch up, describes the state at rest.
 */
export class Invariants {
  readonly atRestOnly: Set<string>
  isSuspended = false
  readonly #options: InvariantsOptions
  readonly #breaches: Breach[] = []
  #lastWrite: Promise<unknown> = Promise.resolve()

  constructor(options: InvariantsOptions) {
    this.#options = options
    this.atRestOnly = new Set(options.atRestOnly)
  }

  get breaches(): Breach[] {
    return this.#breaches.filter(({ name }) => !this.atRestOnly.has(name))
  }

  /** One that does not hold at rest with other specs or inputs counts on those of the scenario. */
  async dropBroken(): Promise<void> {
    for (const name of (await this.#broken()).keys()) this.atRestOnly.add(name)
  }

  /** Writes take turns, so that an invariant which reads several objects sees one state. */
  around<T>(write: Write, step: number, send: () => Promise<T>): Promise<T> {
    if (this.#watched().length === 0) return send()
    const sent = this.#lastWrite.then(() => this.#checkAround(write, step, send))
    this.#lastWrite = sent.catch(() => {})
    return sent
  }

  async #checkAround<T>({ target, call }: Write, step: number, send: () => Promise<T>): Promise<T> {
    const version = await this.#options.scenarioVersion()
    const before = await this.#broken()
    const result = await send()
    const after = await this.#broken()
    const wasAlone = version === (await this.#options.scenarioVersion())
    const isStatus = target.endsWith('/status')
    for (const name of this.#watched()) {
      const breach = this.#breaches.find((each) => each.name === name)
      const failure = after.get(name)
      if (!breach && before.has(name)) this.atRestOnly.add(name)
      else if (!breach && failure && wasAlone) {
        const message = `Just after a ${call ? 'call' : 'write'} to ${target}: ${failure.message}`
        this.#options.note(`check: ${failure.message}`)
        this.#breaches.push({
          name,
          step,
          problem: problem('assertion', message),
          isOfCall: Boolean(call),
          awaitsStatus: !isStatus,
        })
      } else if (breach?.awaitsStatus && !failure) {
        if (isStatus && before.has(name)) this.atRestOnly.add(name)
        breach.awaitsStatus = false
      }
    }
    return result
  }

  async #broken(): Promise<Map<string, Problem>> {
    const { invariants, limitMs, clock } = this.#options
    const broken = new Map<string, Problem>()
    for (const name of this.#watched()) {
      const checked = problemsFrom(`Invariant "${name}"`, () => invariants[name]?.())
      const problems = await new Promise<Problem[] | void>((resolve) => {
        const cancel = clock.after(limitMs, resolve)
        void checked.then(resolve).then(cancel)
      })
      if (!problems) this.atRestOnly.add(name)
      else if (problems[0]) broken.set(name, problems[0])
    }
    return broken
  }

  #watched(): string[] {
    return this.isSuspended
      ? []
      : Object.keys(this.#options.invariants).filter((name) => !this.atRestOnly.has(name))
  }
}
