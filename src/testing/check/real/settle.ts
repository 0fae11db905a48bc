import { setTimeout as delay } from 'node:timers/promises'
import { formatDuration, type ManualClock } from '../../../observe/index.js'
import { differences } from '../compare/differences.js'
import { flatten, type FlatState } from '../compare/flatten.js'
import type { Snapshot } from '../compare/snapshot.js'
import type { SettleOptions } from '../run/backend.js'
import { kubernetesTimeoutMs, maxRetriesOf, neverSettles, refuseEndlessWriting } from '../run/limits.js'
import type { Run } from '../run/run.js'
import type { RealProcess } from './process-proxy.js'
import type { RunCleaner } from './run-cleaner.js'

/** A run in a real cluster. */
export interface RealRun {
  run: Run<RealProcess>
  cleaner: RunCleaner
  /** The controllers' clock. */
  clock: ManualClock
}

const tickMs = 10
// Skipping a retry delay while Kubernetes is still working could use up attempts that real time would not.
const kubernetesHeadStartMs = 2000

/**
 * Waits until a run has settled, skipping the controllers' timers. Throws a `Divergence` if it never settles.
 */
export async function waitUntilSettled(
  { run, cleaner, clock }: RealRun,
  options: SettleOptions,
): Promise<Snapshot> {
  const { scope, supervisor, scenario } = run
  const processes = (): RealProcess[] => [...supervisor.processes.values()]
  const { isStepRunning = () => false, isBrief = false } = options
  const deadline = performance.now() + scenario.stepTimeoutMs
  const maxRetries = maxRetriesOf(run, isBrief)
  let last: FlatState = new Map()
  // Count our own sleeps and not wall time, so that a loaded machine gets longer.
  let unchangedMs = 0
  // How often timers were skipped since the state last changed.
  let idleSkips = 0
  let hasMovedTime = false
  const wait = (ms: number) => ((unchangedMs += ms), delay(ms))
  function skipTimers(): void {
    if (idleSkips < maxRetries && !isBrief) clock.skip('retry')
    clock.skip('requeue')
    if (options.resyncs && idleSkips > 1) for (const process of processes()) process.resync()
  }

  for (;;) {
    const version = await untilIdle(run, clock, deadline)
    if (await cleaner.collectGarbage()) continue
    const snapshot = await run.snapshot()
    const state = flatten(snapshot, scenario.ignored)
    if (differences(last, state).length > 0) unchangedMs = idleSkips = 0
    last = state

    const awaitsKubernetes =
      snapshot.unfinished > options.unfinished && unchangedMs < kubernetesTimeoutMs(isBrief)
    if (awaitsKubernetes && unchangedMs < kubernetesHeadStartMs) {
      await wait(3 * tickMs)
      continue
    }
    const hasTimers = clock.pending('retry').length + clock.pending('requeue').length > 0
    const isExpected = options.countProblems?.(snapshot) === 0
    const slowest = options.countProblems ? processes().map((process) => process.slowestMs()) : []
    const quietMs = Math.max(options.quietMs, ...slowest)
    const lagging = run.injectors.find(({ isLagging }) => isLagging)
    if (lagging) {
      // The controller gets only one more reconcile with its stale cache, since minutes of lag would not be
      // realistic.
      if (idleSkips++ === 0) skipTimers()
      else if ((isExpected && !isStepRunning()) || unchangedMs >= scenario.quietMs) {
        lagging.endLag()
        unchangedMs = idleSkips = 0
      }
      await wait(5 * tickMs)
      continue
    }
    const timersDone = !hasTimers || idleSkips >= (isExpected ? 1 : maxRetries)
    if (timersDone && !awaitsKubernetes && !isStepRunning() && (isExpected || unchangedMs >= quietMs)) {
      // The controller may be waiting for a grace period to end, which no early reconcile does.
      const graceMs = options.countProblems && !isExpected && !hasMovedTime && clock.pending('requeue').at(-1)
      if (graceMs) {
        hasMovedTime = true
        run.note(`check: the clock moves ${formatDuration(graceMs)} ahead`)
        await clock.advance(graceMs)
        await wait(5 * tickMs)
      } else if ((await cleaner.isCurrent()) && isIdle(run) && scope.version() === version) {
        if (isExpected) for (const process of processes()) process.onExpectedState?.()
        return snapshot
      }
      continue
    }

    const pauseMs = hasTimers ? quietMs / maxRetries : Math.min(quietMs / 10, 10 * tickMs)
    if (!hasTimers || idleSkips > 1) await wait(isExpected ? tickMs : Math.max(tickMs, pauseMs))
    skipTimers()
    idleSkips++
  }
}

function isIdle(run: Run): boolean {
  const { busy, reconciling } = run.activity()
  return !busy && !reconciling
}

/**
 * Resolves to the version of the run's objects, once it is unchanged for a tick with no request or reconcile
 * running.
 */
async function untilIdle(run: Run, clock: ManualClock, deadline: number): Promise<string> {
  let before: string | undefined
  for (;;) {
    const { busy, reconciling } = run.activity()
    const version = busy ? undefined : run.scope.version()
    if (version !== undefined && version === before) {
      if (!reconciling) return version
      // A reconcile may be waiting to retry a conflict.
      clock.skip('retry')
    }
    before = version
    refuseEndlessWriting(run)
    if (performance.now() > deadline)
      throw neverSettles(formatDuration(run.scenario.stepTimeoutMs), reconciling)
    await delay(tickMs)
  }
}
