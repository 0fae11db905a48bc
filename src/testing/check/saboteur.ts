import { faults, type Fault } from '../proxy/faults.js'
import type { FaultProxy } from '../proxy/proxy.js'
import type { ProxiedRequest } from '../proxy/request.js'
import { strikesWatch, type Plan, type Write } from './plans.js'
import { watchedBy } from './traffic.js'

/** The run that a plan is carried out on. */
export interface Victim {
  proxy(): FaultProxy | undefined
  note(line: string): void
  /** Crashes the controllers now, and starts new ones after `meanwhile`. */
  crash(meanwhile?: () => Promise<void>): void
  deleteObjects(): Promise<void>
}

/** Carries out one plan, once. */
export class Saboteur {
  hasStruck = false
  #isDue = false
  readonly #candidates: Write[] = []
  #endLag: (() => void) | undefined

  /** @param mask blanks out the parts of a name that differ from run to run */
  constructor(
    private readonly plan: Plan,
    private readonly mask: (text: string) => string,
    private readonly victim: Victim,
  ) {}

  /** @param reconciled the resources whose lag must wait for a first write, or nothing would happen during it */
  beginStep(step: number, reconciled: readonly string[]): void {
    const { fault, target } = this.plan
    this.#isDue = step === this.plan.step
    if (this.#isDue && step > 0 && strikesWatch(fault) && !reconciled.includes(target)) this.#lag()
  }

  /** The fault for this write, if it is the one. */
  strike(write: Write): Fault | undefined {
    const { plan, victim } = this
    if (!this.#isDue || this.hasStruck || plan.fault === 'restart') return undefined
    if (strikesWatch(plan.fault)) return void this.#lag()
    if (this.mask(write.target) !== plan.target) return undefined
    this.#candidates.push(write)
    if (this.#candidates.filter(({ lostRace }) => !lostRace).length < plan.nth) return undefined
    if (plan.fault === 'crash-after' || plan.fault === 'lost-reply') {
      return async (_, forward) => {
        const reply = await forward()
        if (write.lostRace || this.hasStruck) return reply
        this.#announce(write.target)
        if (plan.fault === 'crash-after') victim.crash()
        return { code: 0 }
      }
    }

    this.#announce(write.target)
    const crashBefore = (meanwhile?: () => Promise<void>) => (victim.crash(meanwhile), faults.lostRequest())
    switch (plan.fault) {
      case 'conflict':
        return faults.conflict()
      case 'unavailable':
        return faults.unavailable()
      case 'quota':
        return faults.exceededQuota()
      case 'delete':
        return faults.before(() => victim.deleteObjects())
      case 'crash-and-delete':
        return crashBefore(() => victim.deleteObjects())
      default:
        return crashBefore()
    }
  }

  /** Whether the plan is to restart once the present step is at rest. */
  get wantsRestart(): boolean {
    return this.#isDue && this.plan.fault === 'restart'
  }

  restart(): void {
    this.#announce('rest')
    this.victim.crash()
  }

  get isLagging(): boolean {
    return this.#endLag !== undefined
  }

  endLag(): void {
    this.#endLag?.()
    this.#endLag = undefined
  }

  #lag(): void {
    const { fault, target } = this.plan
    const match = (request: ProxiedRequest) => watchedBy(request) === target
    const proxy = this.victim.proxy()
    const hold = proxy?.holdWatches(match)
    this.#announce(target)
    this.#endLag = () => {
      this.victim.note(
        `check: the watch of ${target} ${fault === 'expired-watch' ? 'expires' : 'catches up'}`,
      )
      if (fault === 'expired-watch') proxy?.expireWatches(match)
      hold?.remove()
    }
  }

  #announce(place: string): void {
    this.hasStruck = true
    this.victim.note(`FAULT: ${this.plan.fault} at ${place}`)
  }
}
