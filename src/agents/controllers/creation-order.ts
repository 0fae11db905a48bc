import { hasStarted, isFinished, type AgentRun } from '../resources/run.js'

/**
 * Tells which of two runs with an idempotency key was created first. Creation times have whole seconds, so within one
 * second it goes by the resourceVersion at which each was first seen. A run that waits keeps that in its status.
 */
export class CreationOrder {
  readonly #firstSeen = new Map<string, string>()

  /** Must be given every version of every run, as an index is. */
  see(run: AgentRun): void {
    const { uid, resourceVersion, deletionTimestamp } = run.metadata
    if (!mayContend(run) || run.status?.firstSeenVersion || deletionTimestamp) this.#firstSeen.delete(uid)
    else if (!this.#firstSeen.has(uid)) this.#firstSeen.set(uid, resourceVersion)
  }

  /** What the run's status should hold. */
  versionOf(run: AgentRun): string | undefined {
    if (!mayContend(run)) return undefined
    return (
      run.status?.firstSeenVersion ?? this.#firstSeen.get(run.metadata.uid) ?? run.metadata.resourceVersion
    )
  }

  isBefore(a: AgentRun, b: AgentRun): boolean {
    const [first, second] = [a.metadata.creationTimestamp, b.metadata.creationTimestamp]
    return first === second ? BigInt(this.versionOf(a) ?? 0) < BigInt(this.versionOf(b) ?? 0) : first < second
  }
}

const mayContend = (run: AgentRun): boolean =>
  Boolean(run.spec.idempotencyKey) && !hasStarted(run) && !isFinished(run)
