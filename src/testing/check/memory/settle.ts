import { formatDuration } from '../../../base/duration.js'
import { realNow } from '../../simulation/simulation.js'
import type { PendingTimer, Purpose } from '../../simulation/virtual-time.js'
import { differences } from '../compare/differences.js'
import { flatten, type FlatState } from '../compare/flatten.js'
import type { Snapshot } from '../compare/snapshot.js'
import type { SettleOptions } from '../run/backend.js'
import { kubernetesTimeoutMs, maxRetriesOf, neverSettles, refuseEndlessWriting } from '../run/limits.js'
import type { Run } from '../run/run.js'
import type { SimulatedCluster } from './cluster.js'

const [second, minute, hour, day] = [1000, 60_000, 3_600_000, 86_400_000]
/** A timer that is nearer is always waited for, and no time is skipped to reach it. */
const nearMs = 5 * second
/** Long enough for a silent watch to time out. */
const connectionPatienceMs = 100 * second
/** Long enough for a Lease to expire and be taken. */
const leasePatienceMs = 30 * second
const mostSkips = 40
const mostLooks = 20_000

/** How long a run that is at rest goes on waiting. */
interface Patience {
  /** How far ahead the controllers' own timers are followed. */
  reach: Partial<Record<Purpose, number>>
  /** How many of those may fire in a row and change nothing. */
  wakes: number
  /** For how long after the last change the user's sleeps and the connections' retries are waited for. */
  quietMs: number
  /** A controller that polls may wait for a far deadline, so each idle poll skips more time, up to this. */
  longestLeapMs: number
}

/**
 * Waits until a simulated run has settled. When nothing else can happen, time moves to the next timer that is worth
 * waiting for.
 */
export class Settling {
  readonly #deadline: number
  readonly #startedAt: number
  #last: FlatState | undefined
  /** On the connection's clock. */
  #changedAt: number
  #idleWakes = 0
  #skips = 0
  #looks = 0

  constructor(
    private readonly run: Run,
    private readonly cluster: SimulatedCluster,
    private readonly options: SettleOptions,
  ) {
    this.#deadline = realNow() + run.scenario.stepTimeoutMs
    this.#startedAt = this.#time.monotonic()
    this.#changedAt = this.#now
  }

  async result(): Promise<Snapshot> {
    let closest: Snapshot | undefined
    let fewest = Infinity
    let closestAt = 0
    for (;;) {
      await this.#untilAtRest()
      const snapshot = await this.run.snapshot()
      this.options.onRest?.(snapshot)
      const lagging = this.#lagging
      const problems = this.options.countProblems?.(snapshot)
      const patience = this.#patienceAt(snapshot, problems === 0)
      // If waiting does not help, a TTL may wipe out what was wrong, so the result is the state with the fewest problems.
      const isAsClose = problems === fewest && this.#time.monotonic() - closestAt < hour
      if (!closest || !problems || problems < fewest || isAsClose) {
        if (!isAsClose) this.run.settledSinceMs = this.#time.monotonic()
        closest = snapshot
        closestAt = this.#time.monotonic()
        fewest = problems && !lagging ? problems : Infinity
      }
      if (problems && (await this.#waitsForLease())) continue
      // Comparing states is costly, and most runs have no timer to wait for.
      if (this.#timers.some((timer) => this.#isInReach(timer, patience, snapshot, 0)))
        this.#noteChanges(snapshot)
      const unchangedMs = this.#now - this.#changedAt
      const timer = this.#timers.find((each) => this.#isInReach(each, patience, snapshot, unchangedMs))
      if (timer && this.#idleWakes < patience.wakes && this.#skips < mostSkips)
        await this.#waitFor(timer, patience)
      else if (lagging) this.#endLag()
      else return closest
    }
  }

  get #time() {
    return this.cluster.simulation.time
  }

  get #now(): number {
    return this.#time.connectionClock.monotonic()
  }

  /** The renewals of Leases and the bookmarks of watches never end, and change nothing. */
  get #timers(): PendingTimer[] {
    return this.#time
      .pending()
      .filter(({ purpose, isOfConnection }) => !isOfConnection || purpose === 'retry')
  }

  get #lagging() {
    return this.run.injectors.find(({ isLagging }) => isLagging)
  }

  #patienceAt(snapshot: Snapshot, isExpected: boolean): Patience {
    const { run, options } = this
    const { countProblems, isBrief = false, isEndless, quietMs } = options
    const leftMs = this.#startedAt + (options.mostWaitMs ?? Infinity) - this.#time.monotonic()
    const wakes = maxRetriesOf(run, isBrief)
    const within = (requeue: number, retry = Infinity): Patience => ({
      reach: { requeue, retry },
      wakes,
      quietMs,
      longestLeapMs: 0,
    })
    // The controller gets only one more reconcile with its stale cache, since minutes of lag would not be realistic.
    if (this.#lagging) return { ...within(minute, minute), wakes: 1, quietMs: run.scenario.quietMs }
    if (isBrief) return within(second, second)
    // What is left to retry may be in fields that are not compared, and the next step may need it.
    const isRetrying = this.#timers.some(({ purpose, inMs }) => purpose === 'retry' && inMs <= nearMs)
    if (isExpected) return { ...within(nearMs), wakes: isRetrying ? wakes : 1, quietMs: 0 }
    if (countProblems || isEndless) {
      const reach = {
        requeue: leftMs,
        retry: Infinity,
        timeout: Infinity,
        sleep: Infinity,
        cluster: Infinity,
      }
      return { reach, wakes, quietMs: connectionPatienceMs, longestLeapMs: Math.min(leftMs, 100 * day) }
    }
    // In an undisturbed run, an object that waits may be waiting for the next step, and a TTL must not end the scenario.
    if (!snapshot.standings.some(({ standing }) => standing?.state === 'Reconciling')) return within(nearMs)
    if (options.mostWaitMs !== undefined) return within(leftMs, leftMs)
    const isLastStep = run.step >= run.scenario.steps.length - 2
    return isLastStep ? { ...within(Infinity), longestLeapMs: hour } : within(10 * minute)
  }

  #isInReach(timer: PendingTimer, patience: Patience, snapshot: Snapshot, unchangedMs: number): boolean {
    const { purpose, inMs, isOfConnection } = timer
    const { unfinished, isBrief = false } = this.options
    if ((isOfConnection || purpose === 'sleep') && unchangedMs + inMs <= patience.quietMs) return true
    if (purpose === 'cluster' && snapshot.unfinished > unfinished && inMs <= kubernetesTimeoutMs(isBrief))
      return true
    return !isOfConnection && inMs <= (patience.reach[purpose] ?? 0)
  }

  /** A replica that has given its shards up may have failed to release a Lease, which then only looks held. */
  async #waitsForLease(): Promise<boolean> {
    const { cluster, run } = this
    if (run.scenario.shards === 1 || this.#now > cluster.troubledUntil + leasePatienceMs) return false
    await new Promise<void>((resolve) => this.#time.work(nearMs, resolve))
    return true
  }

  #noteChanges(snapshot: Snapshot): void {
    const state = flatten(snapshot, this.run.scenario.ignored)
    if (!this.#last || differences(this.#last, state).length > 0) this.#startAfresh()
    this.#last = state
  }

  #startAfresh(): void {
    this.#changedAt = this.#now
    this.#idleWakes = 0
  }

  #endLag(): void {
    this.#lagging?.endLag()
    this.#startAfresh()
  }

  async #waitFor({ purpose, inMs, isOfConnection }: PendingTimer, patience: Patience): Promise<void> {
    const unchangedMs = this.#now - this.#changedAt
    const pass = (ms: number) => new Promise<void>((resolve) => this.#time.work(ms, resolve))
    // A short interval would cost a snapshot each time, so each wait is as long as all those before it.
    if ((isOfConnection || purpose === 'sleep') && unchangedMs + inMs <= patience.quietMs)
      return pass(Math.max(inMs, Math.min(unchangedMs, patience.quietMs - unchangedMs)))
    // A skip would stretch a broken connection's seconds to hours.
    const repair = this.#timers.find((timer) => timer.isOfConnection)
    if (repair && unchangedMs <= connectionPatienceMs) return pass(Math.min(inMs, repair.inMs))
    const leapMs = this.#idleWakes < 2 ? 0 : Math.max(inMs, second) * 8 ** (this.#idleWakes - 1)
    const ms = Math.max(inMs, Math.min(leapMs, patience.longestLeapMs))
    this.#idleWakes++
    if (ms <= nearMs) return pass(ms)
    this.#skips++
    this.#time.skip(ms)
  }

  /** No request, event or reconcile is under way, the user's step has returned, and the controllers have a leader. */
  async #untilAtRest(): Promise<void> {
    const { run, cluster } = this
    const { simulation } = cluster
    const { stepTimeoutMs } = run.scenario
    const isStepRunning = this.options.isStepRunning ?? (() => false)
    const isWaiting = (): boolean => {
      const { busy, reconciling } = run.activity()
      return busy || reconciling
    }
    for (const since = this.#now; ;) {
      const isIdle = await simulation.idle()
      const isCodeWaiting = isWaiting()
      refuseEndlessWriting(run)
      if ((this.#looks += isIdle ? 1 : 50) > mostLooks)
        throw neverSettles('a great many events', isCodeWaiting)
      // Code that awaits something real makes few events.
      if (realNow() > this.#deadline) throw neverSettles(formatDuration(stepTimeoutMs), isCodeWaiting)
      if (!isIdle) continue
      if (!isCodeWaiting && cluster.isServed && !isStepRunning()) return
      // What is waiting may be waiting for the events that are held back.
      const isBlocked = !this.#timers.some(({ inMs }) => this.#now + inMs - since <= run.scenario.quietMs)
      if (this.#lagging && isBlocked) this.#endLag()
      else if (!cluster.isServed && !run.supervisor.isRestarting) this.#time.fireNext()
      else if (isCodeWaiting) simulation.unblock(['sleep', 'retry'], () => !isWaiting())
      else simulation.unblock(['sleep', 'retry', 'requeue', 'cluster'], () => !isStepRunning())
    }
  }
}
