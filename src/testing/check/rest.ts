import { setTimeout as delay } from 'node:timers/promises'
import { formatDuration } from '../../observe/index.js'
import { problem } from './reference.js'
import type { Run } from './run.js'
import { differences, flatten, type FlatState, type Snapshot } from './snapshot.js'
import type { Problem } from './types.js'

export interface RestOptions {
  /** Whether the run may move on as soon as it is idle. Only a state that is not known to be right is waited out. */
  isRight(snapshot: Snapshot): boolean
  /** How long such a state must last. */
  patienceMs: number
  /** How many objects Kubernetes never finished with when undisturbed. */
  unfinished: number
  /** Whether the user's step is still running. */
  isActing(): boolean
}

/** Ends a run with a finding. */
export class Divergence extends Error {
  constructor(readonly problems: Problem[]) {
    super(problems[0]?.message)
  }
}

const tickMs = 10
const mostWritesToOne = 100
const mostWrites = 2000
// The garbage collector can take 30 s to learn of a kind, and a Job waits 10 s and then 20 s after a failed pod.
const kubernetesPatienceMs = 35_000
// A wait that is skipped while Kubernetes is at work could spend attempts that real time would have saved.
const kubernetesHeadStartMs = 2000

/** Lets a run go on until nothing more would happen, skipping its waits. Throws a `Divergence` if that never comes. */
export async function comeToRest(run: Run, options: RestOptions): Promise<Snapshot> {
  const { clock, territory, saboteur, scenario } = run
  const deadline = performance.now() + scenario.stepTimeoutMs
  const mostRetries =
    10 + Math.max(...run.controllers.map(({ options }) => options.retry?.delays?.length ?? 0))
  let last: FlatState = new Map()
  // Time is counted in waits of our own, which stretch when the machine is too busy for others to get on.
  let calmMs = 0
  let fruitless = 0
  const wait = (ms: number) => ((calmMs += ms), delay(ms))
  function skipWaits(): void {
    if (fruitless < mostRetries) clock.skip('retry')
    clock.skip('requeue')
  }

  for (;;) {
    const version = await untilIdle(run, deadline)
    if (await territory.hasten()) continue
    const snapshot = await run.snapshot()
    const state = flatten(snapshot, scenario.ignored)
    if (differences(last, state).length > 0) calmMs = fruitless = 0
    last = state

    const awaitsKubernetes = snapshot.unfinished > options.unfinished && calmMs < kubernetesPatienceMs
    if (awaitsKubernetes && calmMs < kubernetesHeadStartMs) {
      await wait(3 * tickMs)
      continue
    }
    const hasTimers = clock.pending('retry').length + clock.pending('requeue').length > 0
    const isRight = options.isRight(snapshot)
    if (saboteur?.isLagging) {
      // The controller gets one more go with its stale cache, since minutes of lag would not be realistic.
      if (fruitless++ === 0) skipWaits()
      else if ((isRight && !options.isActing()) || calmMs >= scenario.quietMs) {
        saboteur.endLag()
        calmMs = fruitless = 0
      }
      await wait(5 * tickMs)
      continue
    }
    const isSpent = !hasTimers || fruitless >= (isRight ? 1 : mostRetries)
    if (isSpent && !awaitsKubernetes && !options.isActing() && (isRight || calmMs >= options.patienceMs)) {
      if ((await territory.isCurrent()) && isIdle(run) && territory.version() === version) return snapshot
      continue
    }

    if (!hasTimers || fruitless > 1)
      await wait(isRight ? tickMs : Math.max(tickMs, options.patienceMs / mostRetries))
    skipWaits()
    fruitless++
  }
}

function isIdle(run: Run): boolean {
  const { busy, reconciling } = run.activity()
  return !busy && !reconciling
}

/** Resolves with the version of the run's objects, once that has held for a tick with nobody at work. */
async function untilIdle(run: Run, deadline: number): Promise<string> {
  let before: string | undefined
  for (;;) {
    const { busy, reconciling } = run.activity()
    const version = busy ? undefined : run.territory.version()
    if (version !== undefined && version === before) {
      if (!reconciling) return version
      // A reconcile may be waiting to retry a conflict.
      run.clock.skip('retry')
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
  if (repeats <= mostWritesToOne && writes.length <= mostWrites) return
  const what =
    repeats > mostWritesToOne ? `${latest} more than ${mostWritesToOne}` : `more than ${mostWrites}`
  throw new Divergence([problem('endless-writing', `The controller wrote ${what} times in one step`)])
}
