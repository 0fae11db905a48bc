// Objects that are edited into a state must end as those that were created in it, in both directions.
import type { KubeObject } from '../../../kube/kind.js'
import type { AnyManifest } from '../../manifests.js'
import { leavesOf } from '../compare/set-fields.js'
import { isHealthy, type Snapshot } from '../compare/snapshot.js'
import type { Player } from '../run/player.js'
import { updateStep, updateSteps, type PlannedFault } from '../scenario/plan.js'
import { failOn } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'
import type { Step } from '../scenario/scenario.js'
import { expectState, lostToInvalidWrite, type Arrival, type Expectation } from './expect.js'
import { expectNothingLeftToDo } from './expiry.js'
import { unmovedTimes } from './planned-times.js'
import {
  beginWith,
  isTaken,
  manifestsOf,
  NotApplicable,
  offRoute,
  pause,
  remove,
  rest,
  script,
  type Known,
  type Script,
} from './script.js'

export interface Variation {
  planned: Pick<PlannedFault, 'fault' | 'target'> & Partial<PlannedFault>
  /** How the first objects differ from the scenario's. */
  what: string
  /** In place of the scenario's. One that it lacks comes late. */
  manifests: readonly AnyManifest[]
  /** An object that only those refer to. It stays. */
  extra?: AnyManifest | undefined
  isDeletedAlike: boolean
  isLarge?: boolean
  /** Whether the other value may be one that pauses the owner, or takes it out of the controller's care. */
  mayPause?: boolean
  /** What is wrong with the state that the other objects lead to, if that is a healthy one. */
  problemsAtFirst?: (first: Snapshot) => Problem[]
}

type Act = (...args: Parameters<NonNullable<Step['act']>>) => Promise<unknown>

/** An update, and what it must lead to. */
type Move = Expectation & { act: Act }

/** Starts with other objects, changes them to the scenario's, changes them back and forth, and deletes them. */
export function updateScript(known: Known, variation: Variation): Script {
  const { planned, what, manifests: others, extra, isDeletedAlike, isLarge = false } = variation
  const { baseline, given } = known
  const usual = baseline.snapshotAfter(0)
  const ours = manifestsOf(given)
  const manifests = extra ? [extra, ...others] : others
  const isForeign = ({ kind, metadata }: KubeObject): boolean =>
    kind === extra?.kind && metadata.name === extra.metadata.name
  const changed = given.filter(({ manifest }) => !others.includes(manifest))

  const forth: Act = (_, applier) => applier.apply(manifestsOf(changed))
  const back: Act = async ({ client }, applier) => {
    await applier.apply(others.filter((each) => !ours.includes(each)))
    if (others.length < ours.length)
      for (const { kind, address } of changed) await client.delete(kind, address)
  }
  const acts = [undefined, forth, back, forth, undefined]
  const steps = updateSteps.map((name, step): Step => ({
    name,
    act: acts[step],
    isOnRoute: acts[step] === forth,
  }))

  async function begin(player: Player): Promise<Snapshot> {
    await beginWith(player, what, manifests)
    const first = await offRoute(player, rest(player, known))
    player.record(first)
    return first
  }

  async function play(player: Player): Promise<void> {
    const { run } = player
    const take = (act: Act): Promise<boolean> => isTaken(act(run.view, run.applier))
    const first = await begin(player)
    const start = { ...first, objects: first.objects.filter((each) => !isForeign(each)) }
    const isEdit = planned.fault === 'edited'
    const common = { isForeign, isPrompt: isEdit }
    const toOurs: Move = { act: forth, ...common, before: start, edit: { from: others, to: ours } }
    const toOthers: Move = {
      act: back,
      ...common,
      expected: start,
      before: usual,
      edit: { from: ours, to: others },
    }
    const mayGoBack = (variation.mayPause ? isWorking : isHealthy)(start, usual)
    const reverts = run.injectors.filter(({ planned: { fault } }) => fault === 'revert')
    if (mayGoBack) failOn(variation.problemsAtFirst?.(start) ?? [])
    if (!mayGoBack && reverts.length > 0) throw new NotApplicable()

    /** Resolves to `undefined` if the server refuses the move. */
    async function update(step: number, move: Move, undo: Move): Promise<Arrival | undefined> {
      const revert = reverts.find(({ planned }) => planned.step === step)
      let isReverted = false
      if (revert) revert.action = async () => void (isReverted = await take(undo.act).catch(() => false))
      const last = player.steps.at(-1)?.settled ?? first
      run.beginStep(step)
      if (!(await take(move.act))) return undefined
      if (revert) await rest(player, known)
      // A poll that comes later is no part of the update.
      revert?.beginStep(-1)
      if (revert?.hasInjected && !isReverted) throw new NotApplicable()
      const arrival = await expectState(player, known, isReverted ? undo : move)
      if (isEdit && !revert && !arrival.isSpent)
        failOn(unmovedTimes(run, last, move.expected ?? usual, arrival.snapshot))
      if (!arrival.isSpent) player.record(arrival.snapshot)
      return isReverted ? { ...arrival, isSpent: true, isRefused: false } : arrival
    }

    /** An owner that is paused or has failed keeps what it had, so no state is expected of it. */
    async function goAway(from: Snapshot): Promise<Snapshot | undefined> {
      run.beginStep(updateStep.back)
      if (!(await take(back))) return undefined
      const now = await offRoute(player, pause(player))
      failOn(lostToInvalidWrite(player, from, now))
      return now
    }

    const there = await update(updateStep.there, toOurs, toOthers)
    const hasArrived = there !== undefined && !there.isSpent
    // An edit may be allowed in one direction only, as an upgrade is.
    const startsAnew = (!there || there.isRefused) && isEdit && mayGoBack && !run.isBaseline
    if (startsAnew) {
      run.note('check: that is refused, so the object is created anew')
      for (const owner of changed) await remove(player, owner)
      if (!(await take(forth))) throw new NotApplicable()
      await rest(player, known)
    }
    const returned =
      mayGoBack && (startsAnew || hasArrived) ? await update(updateStep.back, toOthers, toOurs) : undefined
    if (!there && !returned) throw new NotApplicable()
    if (run.isBaseline) return
    const away = returned?.isSpent === false ? returned.snapshot : undefined
    // The scenario's own spec is restarted by a fault, and a choice may lead to quite other code.
    if (away && variation.mayPause && run.injectors.length === 0) await expectNothingLeftToDo(player, '1s')
    const before = away ?? (hasArrived && isEdit && !mayGoBack ? await goAway(there.snapshot) : undefined)
    run.beginStep(updateStep.again)
    const again =
      (await take(forth)) &&
      hasArrived &&
      before &&
      (await expectState(player, known, { ...toOurs, before, mayKeep: true }))
    if (again && again.isSpent) return
    // A controller that has refused the way back may be left in any state.
    if (isHealthy(await pause(player), usual)) await player.playDeletion()
  }
  return { ...script(planned, play), update: { begin, steps, isDeletedAlike, isLarge } }
}

/** An object that has failed, or is paused, rightly keeps what it had. */
export function isWorking(state: Snapshot, usual: Snapshot): boolean {
  const hasMadeSomething = ({ createdByController, fakes }: Snapshot): boolean =>
    createdByController.length > 0 || leavesOf(fakes).length > 0
  const isInCare = state.standings.length >= usual.standings.length
  return isHealthy(state, usual) && isInCare && (hasMadeSomething(state) || !hasMadeSomething(usual))
}
