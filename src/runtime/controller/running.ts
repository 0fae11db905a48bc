import type { Clock } from '../../observe/clock.js'
import type { Reconciliation } from '../reconcile/reconciliation.js'

export type KeyTest = (key: string) => boolean

/** One controller's reconciles that are under way. One that has passed its deadline stays until its code returns. */
export class RunningReconciles {
  /** `onEnd` has each hand-over that waits for the reconcile. */
  readonly #byKey = new Map<string, { run: Reconciliation; startedAt: number; onEnd?: (() => void)[] }>()
  readonly #clock: Clock

  constructor(clock: Clock) {
    this.#clock = clock
  }

  get size(): number {
    return this.#byKey.size
  }

  has(key: string): boolean {
    return this.#byKey.has(key)
  }

  runningMs(): number[] {
    return [...this.#byKey.values()].map(({ startedAt }) => this.#clock.monotonic() - startedAt)
  }

  begin(run: Reconciliation): void {
    this.#byKey.set(run.request.key, { run, startedAt: this.#clock.monotonic() })
  }

  end(key: string): void {
    this.#byKey.get(key)?.onEnd?.forEach((resolve) => resolve())
    this.#byKey.delete(key)
  }

  async ended(isChosen: KeyTest): Promise<void> {
    const chosen = [...this.#byKey].filter(([key]) => isChosen(key))
    await Promise.all(
      chosen.map(([, entry]) => new Promise<void>((resolve) => (entry.onEnd ??= []).push(resolve))),
    )
  }

  abort(reason: Error, isChosen: KeyTest): void {
    for (const [key, { run }] of this.#byKey) if (isChosen(key)) run.userCall.abort(reason)
  }
}
