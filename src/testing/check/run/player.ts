import { sleep } from '../../../observe/clock.js'
import type { Baseline, Recording } from '../compare/baseline.js'
import { describeDifference, differences } from '../compare/differences.js'
import { flatten } from '../compare/flatten.js'
import { History } from '../compare/history.js'
import { labelOf, type Snapshot } from '../compare/snapshot.js'
import { failOn, problem, problemsFrom } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'
import type { Settle, SettleOptions } from './backend.js'
import type { FaultInjector } from './fault-injector.js'
import type { Run } from './run.js'

/** Plays a scenario's steps in one run, and throws a `Divergence` at the first that does not end as it should. */
export class Player {
  readonly steps: Recording['steps'] = []
  #next = 0

  /** @param baseline is absent while it is being learned */
  constructor(
    readonly run: Run,
    readonly settle: Settle,
    readonly baseline: Baseline | undefined,
  ) {}

  /** @param begin takes the place of the first apply */
  async playThrough(last = this.#deletion, begin = () => this.run.begin()): Promise<void> {
    while (this.#next <= last) {
      this.run.beginStep(this.#next)
      if (this.#next === 0) await begin()
      this.record(await this.#finishStep(this.#next, this.baseline))
    }
  }

  /** Plays one step, which must end as it does in this baseline. */
  async playStep(step: number, baseline: Baseline): Promise<void> {
    this.run.beginStep(step)
    this.record(await this.#finishStep(step, baseline))
  }

  /** Ends the step that is under way. */
  record(settled: Snapshot): void {
    this.steps.push({ writes: this.run.traffic.writes, settled })
    this.#next = this.run.deleting ? Math.max(this.#next + 1, this.#deletion) : this.#next + 1
  }

  /** Deletes the objects after another history, which must leave nothing behind. */
  async playDeletion(): Promise<void> {
    const { run, baseline } = this
    if (!run.scenario.mayDeleteEarly) return
    const problemsWith = (snapshot: Snapshot): Problem[] => [
      ...this.leftovers(snapshot),
      ...(baseline?.emptiesFakes ? baseline.leaksOutside(snapshot) : []),
    ]
    failOn(problemsWith(await this.deleteAndSettle((snapshot) => problemsWith(snapshot).length)))
    await this.checkInvariants({ isOnRoute: false })
  }

  async deleteAndSettle(countProblems = (now: Snapshot) => this.leftovers(now).length): Promise<Snapshot> {
    this.run.beginStep(this.#deletion)
    await this.run.deleteObjects()
    return this.settle({ countProblems, quietMs: 3 * this.run.scenario.quietMs, unfinished: 0 })
  }

  /** Waits for a state with no problems, and fails if another one lasts. */
  async settleWithout(
    problemsWith: (snapshot: Snapshot) => Problem[],
    more?: Partial<SettleOptions>,
  ): Promise<Snapshot> {
    const { run } = this
    const snapshot = await this.settle({
      countProblems: (now) => problemsWith(now).length,
      quietMs: 3 * run.scenario.quietMs,
      unfinished: this.baseline?.snapshotAfter(run.step).unfinished ?? 0,
      ...more,
    })
    failOn(problemsWith(snapshot))
    return snapshot
  }

  /** Off the scenario's route, the specs are not those that the invariants were written for, so only writes are blamed. */
  async checkInvariants({ isOnRoute }: { isOnRoute: boolean }): Promise<void> {
    const { scenario, view, invariants } = this.run
    if (invariants.isSuspended) return
    const atRest = isOnRoute ? [scenario.invariants, scenario.atRest] : []
    for (const [name, holds] of atRest.flatMap((each) => Object.entries(each ?? {})))
      failOn(await problemsFrom(`Invariant "${name}"`, () => holds(view)))
    // In an undisturbed run, a later step may yet show that an invariant is meant only for the state at rest.
    if (this.baseline) failOn(invariants.breaches.map((breach) => breach.problem))
  }

  /** What the deletion has left, apart from what it leaves in every run. */
  leftovers({ mustBeDeleted, namespace }: Snapshot): Problem[] {
    const { scenario, isKnownLeak } = this.run
    return mustBeDeleted
      .filter(({ kind, metadata }) => metadata.deletionTimestamp || !scenario.ignored(kind))
      .map(({ kind, metadata }) => {
        const label = labelOf(kind, metadata, namespace)
        return metadata.deletionTimestamp
          ? problem(
              'stuck',
              `${label} is never deleted. It is held by ${metadata.finalizers?.join(', ') ?? 'what is in it'}`,
            )
          : problem('leak', `${label} outlives the deletion`)
      })
      .filter((each) => each.type !== 'leak' || !isKnownLeak(each))
  }

  get #deletion(): number {
    return this.run.scenario.steps.length - 1
  }

  #unlike(baseline: Baseline, step: number, snapshot: Snapshot): Problem[] {
    if (!this.run.environment.hasFailedPod)
      return baseline.problemsAfter(step, snapshot, this.steps[step - 1]?.settled)
    const { verdict } = new History(
      baseline,
      { step, dropped: [], brought: [], requests: [], names: [] },
      snapshot,
    )
    return verdict.wrong.map((each) => problem('different-state', describeDifference(each)))
  }

  async #finishStep(step: number, baseline: Baseline | undefined): Promise<Snapshot> {
    const { run } = this
    const { name, act, isOnRoute = true } = run.scenario.steps[step] ?? {}
    const isDeletion = step === this.#deletion
    const wasDeletedEarly = run.deleting
    let isActing = act !== undefined
    let failed: Problem[] = []
    if (isDeletion) await run.deleteObjects()
    else if (act) {
      // Not awaited: a step may wait for the controller, whose timers must be skipped in the meantime.
      void problemsFrom(`Step "${name}"`, async () => void (await act(run.view, run.applier))).then(
        (problems) => {
          failed = problems
          isActing = false
        },
      )
    }

    const problemsWith = (snapshot: Snapshot): Problem[] => {
      if (!isDeletion)
        return run.deleting ? [] : [...failed, ...(baseline ? this.#unlike(baseline, step, snapshot) : [])]
      const left = this.leftovers(snapshot)
      if (left.length > 0 || !baseline) return left
      return wasDeletedEarly ? baseline.leaksOutside(snapshot) : baseline.problemsAfter(step, snapshot)
    }
    const settle = (): Promise<Snapshot> =>
      this.settleWithout(problemsWith, {
        isStepRunning: () => isActing && !run.deleting,
        unfinished: baseline?.snapshotAfter(step).unfinished ?? 0,
        // The baseline of an update may have waited for a resync.
        resyncs: baseline !== this.baseline,
        ...(!baseline && !isDeletion && { countProblems: undefined, quietMs: run.scenario.quietMs }),
      })

    const snapshot = await settle()
    if (run.deleting && !isDeletion) return snapshot
    if (!baseline && step === this.#deletion - 1) failOn(stillFailing(snapshot))
    const due = run.injectors.find((injector) => injector.isDueAt('rest'))
    if (due?.planned.fault === 'restart') failOn(await changesByRestart(run, due, snapshot, settle))
    await this.checkInvariants({ isOnRoute })
    if (due?.planned.fault === 'delete-while-down') {
      due.recordInjection('the end of the step')
      run.crash(undefined, () => run.deleteObjects())
      await settle()
    }
    return snapshot
  }
}

/** Restarts the controllers and reports any change, because reconciling a settled object must change nothing. */
async function changesByRestart(
  run: Run,
  injector: FaultInjector,
  settled: Snapshot,
  settle: () => Promise<Snapshot>,
): Promise<Problem[]> {
  const { ignored } = run.scenario
  // Move both clocks by a second, so that a rewritten timestamp differs even if it is in whole seconds.
  await sleep(run.environment.clock, 1000)
  run.supervisor.skewMs = 1000
  injector.recordInjection('the end of the step')
  const countStruck = (): number => run.injectors.filter(({ hasInjected }) => hasInjected).length
  const struck = countStruck()
  run.crash()
  const changes = differences(flatten(settled, ignored), flatten(await settle(), ignored))
  run.supervisor.skewMs = 0
  // Another fault may rightly have changed something meanwhile.
  if (countStruck() > struck) return []
  return changes.map((change) =>
    problem(
      'endless-writing',
      `One more reconcile changed what had settled. ${describeDifference(change, 'before')}`,
    ),
  )
}

/** A controller that always throws behaves the same in every run, so it would pass without this check. */
const stillFailing = ({ standings, namespace }: Snapshot): Problem[] =>
  standings
    .filter(({ standing, busy }) => standing?.reason === 'Retriable' || (busy && !standing))
    .map(({ kind, standing, ...address }) =>
      problem(
        'stuck',
        `${labelOf(kind, address, namespace)} keeps failing: ${standing?.message ?? 'see the timeline'}`,
      ),
    )
