import { setTimeout as delay } from 'node:timers/promises'
import { formatDuration } from '../../../observe/index.js'
import { Divergence, problem } from '../scenario/problem.js'
import type { Run } from './run.js'
import { differences } from '../compare/differences.js'
import { flatten, type FlatState } from '../compare/flatten.js'
import type { Snapshot } from '../compare/snapshot.js'

export interface SettleOptions {
  /** Whether this state is known to be correct. If so, the run continues as soon as it is idle. */
  isExpected(snapshot: Snapshot): boolean
  /** How long any other state must stay unchanged to count as settled. */
  quietMs(): number
  /** How many objects Kubernetes still had work to do on when the undisturbed run settled. */
  unfinished: number
  /** Whether the user's step is still running. */
  isStepRunning?: () => boolean
  /** Retries are not waited for, so that a short disturbance does not use up a bounded policy. */
  isBrief?: boolean
  /** Whether waits for a resync end early too. */
  resyncs?: boolean
}

const tickMs = 10
const maxWritesPerTarget = 100
const maxWrites = 2000
// The garbage collector can take 30 s to learn of a kind, and a Job waits 10 s and then 20 s after a failed pod.
const kubernetesTimeoutMs = 35_000
const briefTimeoutMs = 4000
// Skipping a retry delay while Kubernetes is still working could use up attempts that real time would not.
const kubernetesHeadStartMs = 2000

/**
 * Waits until a run has settled, skipping the controllers' timers. Throws a `Divergence` if it never settles.
 */
export async function waitUntilSettled(run: Run, options: SettleOptions): Promise<Snapshot> {
  const { scope, supervisor, scenario } = run
  const { clock } = supervisor
  const { isStepRunning = () => false, isBrief = false } = options
  const deadline = performance.now() + scenario.stepTimeoutMs
  const maxRetries = isBrief
    ? 2
    : 10 + Math.max(0, ...supervisor.controllers.map(({ options }) => options.retry?.delays?.length ?? 0))
  let last: FlatState = new Map()
  // Count our own sleeps and not wall time, so that a loaded machine gets longer.
  let unchangedMs = 0
  // How often timers were skipped since the state last changed.
  let idleSkips = 0
  const wait = (ms: number) => ((unchangedMs += ms), delay(ms))
  function skipTimers(): void {
    if (idleSkips < maxRetries && !isBrief) clock.skip('retry')
    clock.skip('requeue')
    if (options.resyncs && idleSkips > 1) supervisor.current?.resync()
  }

  for (;;) {
    const version = await untilIdle(run, deadline)
    if (await scope.collectGarbage()) continue
    const snapshot = await run.snapshot()
    const state = flatten(snapshot, scenario.ignored)
    if (differences(last, state).length > 0) unchangedMs = idleSkips = 0
    last = state

    const awaitsKubernetes =
      snapshot.unfinished > options.unfinished &&
      unchangedMs < (isBrief ? briefTimeoutMs : kubernetesTimeoutMs)
    if (awaitsKubernetes && unchangedMs < kubernetesHeadStartMs) {
      await wait(3 * tickMs)
      continue
    }
    const hasTimers = clock.pending('retry').length + clock.pending('requeue').length > 0
    const isExpected = options.isExpected(snapshot)
    const quietMs = options.quietMs()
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
      if ((await scope.isCurrent()) && isIdle(run) && scope.version() === version) return snapshot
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
async function untilIdle(run: Run, deadline: number): Promise<string> {
  let before: string | undefined
  for (;;) {
    const { busy, reconciling } = run.activity()
    const version = busy ? undefined : run.scope.version()
    if (version !== undefined && version === before) {
      if (!reconciling) return version
      // A reconcile may be waiting to retry a conflict.
      run.supervisor.clock.skip('retry')
    }
    before = version
    refuseEndlessWriting(run)
    if (performance.now() > deadline) {
      const what = reconciling
        ? 'a reconcile is still running'
        : 'things still change, or a step of yours has not returned'
      throw new Divergence([problem('stuck', `After ${formatDuration(run.scenario.stepTimeoutMs)}, ${what}`)])
    }
    await delay(tickMs)
  }
}

function refuseEndlessWriting({ traffic: { writes } }: Run): void {
  const latest = writes.at(-1)?.target
  const repeats = writes.filter(({ target }) => target === latest).length
  if (repeats <= maxWritesPerTarget && writes.length <= maxWrites) return
  const what =
    repeats > maxWritesPerTarget ? `${latest} more than ${maxWritesPerTarget}` : `more than ${maxWrites}`
  throw new Divergence([problem('endless-writing', `The controller wrote ${what} times in one step`)])
}
