import { faults, type Fault } from '../../proxy/faults.js'
import { resourceOf, type ProxiedRequest } from '../../proxy/request.js'
import { faultEntries } from '../scenario/faults.js'
import type { PlannedFault, Write } from '../scenario/plan.js'
import type { CallFault } from './calls.js'
import type { ControllerProcess } from './environment.js'

/** The run that a fault is injected into. */
export interface FaultTarget {
  /** The controllers' own resources. */
  readonly reconciled: readonly string[]
  /** Blanks out the parts of a name that differ from run to run. */
  mask(text: string): string
  proxies(): ControllerProcess['proxy'][]
  noteFault(line: string): void
  note(line: string): void
  /** Crashes a replica now, and starts a new one after `meanwhile`. */
  crash(replica: number, meanwhile?: () => Promise<void>): void
  simulate(planned: PlannedFault, replica: number): Fault
  deleteObjects(): Promise<void>
  /** Makes the change that a conflict implies, if the controllers may rely on hearing of it. */
  touch(request: ProxiedRequest): Promise<void>
}

/** Injects one fault, once. */
export class FaultInjector {
  hasInjected = false
  /** What a script does just before the write. */
  action: (() => Promise<void>) | undefined
  #isPlannedStep = false
  readonly #candidates: Write[] = []
  #endLag: (() => void) | undefined

  constructor(
    readonly planned: PlannedFault,
    private readonly run: FaultTarget,
  ) {}

  beginStep(step: number): void {
    this.#isPlannedStep = step === this.planned.step
    // The watch of a reconciled kind lags only after a write, or nothing would run.
    if (step > 0 && this.isDueAt('watch') && !this.run.reconciled.includes(this.planned.target)) this.#lag()
  }

  isDueAt(place: 'watch' | 'rest'): boolean {
    return this.#isPlannedStep && !this.hasInjected && faultEntries[this.planned.fault].at === place
  }

  /** Returns the fault if this is the write that the plan names. */
  inject(write: Write, replica: number): Fault | undefined {
    const { planned, run } = this
    if (this.isDueAt('watch')) return void this.#lag()
    if (!this.#isPlanned(write)) return undefined
    if (planned.fault === 'crash-after' || planned.fault === 'lost-reply') {
      return async (_, forward) => {
        const reply = await forward()
        if (write.conflicted || this.hasInjected) return reply
        this.recordInjection(write.target)
        if (planned.fault === 'crash-after') run.crash(replica)
        return { code: 0 }
      }
    }

    this.recordInjection(write.target)
    if (this.action) return faults.before(this.action)
    const crashBefore = (meanwhile?: () => Promise<void>) => (
      run.crash(replica, meanwhile),
      faults.lostRequest()
    )
    switch (planned.fault) {
      case 'conflict':
        return async (request, forward) => (await run.touch(request), faults.conflict()(request, forward))
      case 'unavailable':
        return faults.unavailable()
      case 'quota':
        return faults.exceededQuota()
      case 'delete':
        return faults.before(() => run.deleteObjects())
      case 'crash-and-delete':
        return crashBefore(() => run.deleteObjects())
      case 'crash-before':
        return crashBefore()
      default:
        return run.simulate(planned, replica)
    }
  }

  /** The same for a call to a fake. */
  injectIntoCall(call: Write, replica: number): CallFault | undefined {
    const { planned, run } = this
    if (!this.#isPlanned(call)) return undefined
    this.recordInjection(call.target)
    const crash = (meanwhile?: () => Promise<void>) => () => run.crash(replica, meanwhile)
    switch (planned.fault) {
      case 'crash-after':
        return { isMade: true, isAnswered: false, after: crash() }
      case 'crash-before':
        return { isMade: false, isAnswered: false, after: crash() }
      case 'crash-and-delete':
        return { isMade: false, isAnswered: false, after: crash(() => run.deleteObjects()) }
      case 'lost-reply':
        return { isMade: true, isAnswered: false }
      case 'unavailable':
        return { isMade: false, isAnswered: false }
      default:
        return { isMade: true, isAnswered: true, before: this.action ?? (() => run.deleteObjects()) }
    }
  }

  get isLagging(): boolean {
    return this.#endLag !== undefined
  }

  endLag(): void {
    this.#endLag?.()
    this.#endLag = undefined
  }

  recordInjection(place: string): void {
    this.hasInjected = true
    this.run.noteFault(`${this.planned.fault} at ${place}`)
  }

  #isPlanned(write: Write): boolean {
    const { planned, run } = this
    if (!this.#isPlannedStep || this.hasInjected || run.mask(write.target) !== planned.target) return false
    this.#candidates.push(write)
    return this.#candidates.filter(({ conflicted }) => !conflicted).length >= planned.nth
  }

  #lag(): void {
    const { fault, target } = this.planned
    const match = (request: ProxiedRequest) => resourceOf(request) === target
    const proxies = this.run.proxies()
    const holds = proxies.map((proxy) => proxy.holdWatches(match))
    this.recordInjection(target)
    this.#endLag = () => {
      this.run.note(`check: the watch of ${target} ${fault === 'expired-watch' ? 'expires' : 'catches up'}`)
      if (fault === 'expired-watch') for (const proxy of proxies) proxy.expireWatches(match)
      for (const hold of holds) hold.remove()
    }
  }
}
