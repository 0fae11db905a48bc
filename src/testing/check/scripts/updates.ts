// Objects that are edited into a state must end as those that were created in it, in both directions.
import type { KubeObject } from '../../../kube/kind.js'
import type { AnyManifest } from '../../manifests.js'
import { isHealthy, type Snapshot } from '../compare/snapshot.js'
import type { Player } from '../run/player.js'
import { updateSteps, type PlannedFault } from '../scenario/plan.js'
import type { Step } from '../scenario/scenario.js'
import { expectState, type Arrival, type Expectation } from './expect.js'
import {
  beginWith,
  manifestsOf,
  NotApplicable,
  pause,
  remove,
  rest,
  script,
  unlessRefused,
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
}

type Act = (...args: Parameters<NonNullable<Step['act']>>) => Promise<unknown>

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
    const first = await rest(player, known)
    await player.run.invariants.dropBroken()
    player.record(first)
    return first
  }

  async function play(player: Player): Promise<void> {
    const { run } = player
    const take = async (act: Act): Promise<void> => void (await unlessRefused(act(run.view, run.applier)))
    const isTaken = (act: Act): Promise<boolean> =>
      take(act).then(
        () => true,
        (error: unknown) => {
          if (error instanceof NotApplicable) return false
          throw error
        },
      )
    const first = await begin(player)
    const start = { ...first, objects: first.objects.filter((each) => !isForeign(each)) }
    const isPrompt = planned.fault === 'edited'
    const toOurs: Expectation = { before: start, edit: { from: others, to: ours }, isForeign, isPrompt }
    const toOthers: Expectation = {
      expected: start,
      before: usual,
      edit: { from: ours, to: others },
      isForeign,
      isPrompt,
    }

    const mayGoBack = (variation.mayPause ? isWorking : isHealthy)(start, usual)
    if (!mayGoBack && run.injectors.some(({ planned: { fault } }) => fault === 'revert'))
      throw new NotApplicable()

    async function update(step: number, change: Act, undo: Act): Promise<Arrival> {
      const revert = run.injectors.find(
        ({ planned: { fault, step: at } }) => fault === 'revert' && at === step,
      )
      let isReverted = false
      if (revert) revert.action = async () => void (isReverted = await isTaken(undo).catch(() => false))
      run.beginStep(step)
      if (!(await isTaken(change))) return { snapshot: first, isSpent: true, isRefused: true }
      if (revert) await rest(player, known)
      // A poll that comes later is no part of the update.
      revert?.beginStep(-1)
      if (revert?.hasInjected && !isReverted) throw new NotApplicable()
      const arrival = await expectState(player, known, (step === 1) === isReverted ? toOthers : toOurs)
      if (!arrival.isSpent) player.record(arrival.snapshot)
      return isReverted ? { ...arrival, isSpent: true, isRefused: false } : arrival
    }

    const { snapshot, isSpent, isRefused } = await update(1, forth, back)
    // An edit may be allowed in one direction only, as an upgrade is.
    const startsAnew = isRefused && planned.fault === 'edited' && mayGoBack && !run.isBaseline
    if (startsAnew) {
      run.note('check: that is refused, so the object is created anew')
      for (const owner of changed) await remove(player, owner)
      await take(forth)
      await rest(player, known)
    }
    const second = mayGoBack && (startsAnew || !isSpent) ? await update(2, back, forth) : undefined
    // The server has refused both directions.
    if (snapshot === first && (second?.snapshot ?? first) === first) throw new NotApplicable()
    if (run.isBaseline) return
    run.beginStep(3)
    await isTaken(forth)
    const last = await pause(player)
    // A controller that has refused the way back may be left in any state.
    if (isHealthy(last, usual)) await player.playDeletion()
  }
  return { ...script(planned, play), update: { begin, steps, isDeletedAlike, isLarge } }
}

/** An object that has failed, or is paused, rightly keeps what it had. */
export function isWorking(state: Snapshot, usual: Snapshot): boolean {
  const hasMadeSomething = ({ createdByController, fakes }: Snapshot): boolean =>
    createdByController.length > 0 ||
    /[\w"]/.test(JSON.stringify(fakes ?? null, withoutKeys).replace('null', ''))
  const isInCare = state.standings.length >= usual.standings.length
  return isHealthy(state, usual) && isInCare && (hasMadeSomething(state) || !hasMadeSomething(usual))
}

const withoutKeys = (_: string, value: unknown): unknown =>
  typeof value === 'object' && value !== null ? Object.values(value) : value
