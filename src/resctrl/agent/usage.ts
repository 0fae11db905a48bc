import type { DomainCounters } from '../kernel/counters.js'

/** A pod's counters, summed over its groups. Undefined where the hardware gave nothing. */
export type Usage = Omit<DomainCounters, 'domain'>

const events = ['llcOccupancy', 'mbmTotal', 'mbmLocal'] as const
const nothing = (): Usage => ({ llcOccupancy: undefined, mbmTotal: undefined, mbmLocal: undefined })

/**
 * Sums one pod's counters. Bandwidth is summed as increments, because a plain sum would drop when a domain is
 * unavailable or reset, and Prometheus would read that drop as a counter reset and report a huge rate.
 */
export class UsageMeter {
  readonly #last = new Map<string, bigint>()
  readonly #byDomain = new Map<string, Usage>()

  /** Takes fresh readings, by the name of the control group that each group is in. Returns the usage by cache domain. */
  update(groups: ReadonlyMap<string, readonly DomainCounters[]>): ReadonlyMap<string, Usage> {
    for (const usage of this.#byDomain.values()) usage.llcOccupancy = undefined
    for (const [controlGroup, domains] of groups) {
      for (const counters of domains) {
        const usage = this.#byDomain.get(counters.domain) ?? nothing()
        this.#byDomain.set(counters.domain, usage)
        for (const event of events) {
          const value = counters[event]
          if (value === undefined) continue
          const added =
            event === 'llcOccupancy'
              ? value
              : this.#increase(`${controlGroup}/${counters.domain}/${event}`, value)
          usage[event] = (usage[event] ?? 0n) + added
        }
      }
    }
    return this.#byDomain
  }

  #increase(counter: string, value: bigint): bigint {
    const last = this.#last.get(counter) ?? 0n
    this.#last.set(counter, value)
    return value < last ? value : value - last
  }
}

export function totalOf(usages: Iterable<Usage>): Usage {
  const total = nothing()
  for (const usage of usages)
    for (const event of events)
      if (usage[event] !== undefined) total[event] = (total[event] ?? 0n) + usage[event]
  return total
}
