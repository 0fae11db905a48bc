// A script plays a variation of the scenario that must end as one of its steps does.
import { UsageError } from '../../../base/usage-error.js'
import { ApiError } from '../../../failure/api-error.js'
import type { Address, Kind } from '../../../kube/kind.js'
import type { OpenApiSchema } from '../../../resource/open-api.js'
import type { AnyManifest } from '../../manifests.js'
import type { Baseline } from '../compare/baseline.js'
import type { Histories } from '../compare/history.js'
import type { Snapshot } from '../compare/snapshot.js'
import type { Player } from '../run/player.js'
import type { Run } from '../run/run.js'
import type { PlannedFault } from '../scenario/plan.js'

export interface Script {
  planned: PlannedFault
  play: (player: Player) => Promise<void>
}

/** An object that the scenario starts with. */
export interface Given {
  manifest: AnyManifest
  kind: Kind
  /** It names no namespace if it is in the run's own. */
  address: Address
  /** Such as `greetings/hello`. */
  target: string
  /** In the first undisturbed run. */
  uid: string
  /** An owner is reconciled, and an input is only read. The rest, such as a Namespace, is left as it is. */
  role: 'owner' | 'input' | 'other'
  /** Of its spec, if it is an owner of a custom kind. */
  schema: OpenApiSchema | undefined
}

/** What scripts are made from. */
export interface Known {
  baseline: Baseline
  /** The first undisturbed run. */
  run: Run
  given: readonly Given[]
  /** If the passing of time changes the state after the last step, this has one more step, which ends so. */
  expiry?: Baseline | undefined
}

/** The API server refuses what the script would do, so nobody else could do it either. */
export class NotApplicable extends Error {}

export const script = (
  { fault, step = 0, target = '', nth = 1 }: Pick<PlannedFault, 'fault'> & Partial<PlannedFault>,
  play: Script['play'],
): Script => ({ planned: { fault, step, target, nth }, play })

/** From here on the run has left the scenario that the user's invariants were written for. */
export function disturb({ run }: Player, what: string): void {
  run.invariants.isSuspended = true
  run.noteFault(what)
}

export const unlessRefused = <T>(write: Promise<T>): Promise<T> =>
  write.catch((error: unknown) => {
    const isRefusal =
      error instanceof UsageError || (error instanceof ApiError && error.code >= 400 && error.code < 500)
    throw isRefusal ? new NotApplicable(error.message) : error
  })

/** Starts the first step with other objects than the scenario's. */
export async function beginWith(
  player: Player,
  what: string,
  manifests: readonly AnyManifest[],
): Promise<void> {
  player.run.beginStep(0)
  disturb(player, what)
  await unlessRefused(player.run.begin(manifests))
}

export async function apply({ run }: Player, manifest: AnyManifest): Promise<void> {
  await unlessRefused(run.apply([manifest]))
}

/** Lets the controllers react. No state is expected yet, so waiting too little cannot cause a finding. */
export const pause = ({ run, settle }: Player, quietMs = run.scenario.quietMs / 4): Promise<Snapshot> =>
  settle({ quietMs, unfinished: 0, isBrief: true })

/** Fails unless the run comes to the state after `step`, or to one that `isRightToo`. */
export const expectState = (
  player: Player,
  step: number,
  {
    isRightToo,
    longer = 'actual',
  }: { isRightToo?: (snapshot: Snapshot) => boolean; longer?: Histories['longer'] } = {},
): Promise<Snapshot> =>
  player.settleWithout(
    (snapshot) =>
      isRightToo?.(snapshot)
        ? []
        : (player.baseline?.problemsAfterOtherHistory(step, snapshot, longer) ?? []),
    { resyncs: true, unfinished: player.baseline?.snapshotAfter(step).unfinished ?? 0 },
  )

/** Deletes an object and waits for its finalizers. Resolves to a resourceVersion from during its deletion. */
export async function remove(player: Player, { kind, address }: Given): Promise<string | undefined> {
  const { run } = player
  const before = await run.view.client.get(kind, address)
  if (!before) throw new NotApplicable()
  const terminating = await unlessRefused(run.view.client.delete(kind, address))
  if (!terminating) return undefined
  const isGone = ({ objects }: Snapshot): boolean =>
    objects.every(({ metadata }) => metadata.uid !== before.metadata.uid)
  const options = {
    countProblems: (now: Snapshot) => (isGone(now) ? 0 : 1),
    quietMs: run.scenario.quietMs,
    unfinished: Infinity,
  }
  // It may be held for as long as something uses it.
  if (!isGone(await player.settle(options))) throw new NotApplicable()
  return terminating.metadata.resourceVersion
}
