/** What a probe found: there was no room for this waiter, or it has stopped waiting. */
export type ProbeResult = 'refused' | 'passed'

/**
 * Probes waiters in order and stops at the first refusal, since those behind it would be refused too.
 * Returns the one that was refused. It sets no timer: the caller decides when to pass again.
 *
 * @example
 * await probeUntilRefused(waitingPods, async (pod) => ((await tryCreateGroup(pod)) ? 'passed' : 'refused'))
 */
export async function probeUntilRefused<Waiter>(
  waiters: Iterable<Waiter>,
  probe: (waiter: Waiter) => ProbeResult | Promise<ProbeResult>,
): Promise<Waiter | undefined> {
  for (const waiter of waiters) {
    if ((await probe(waiter)) === 'refused') return waiter
  }
  return undefined
}
