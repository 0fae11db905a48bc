// A script plays a variation of the scenario that must end as one of its steps does.
import { UsageError } from '../../../base/usage-error.js'
import { ApiError } from '../../../failure/api-error.js'
import { resourceName, type Address, type Kind } from '../../../kube/kind.js'
import type { OpenApiSchema } from '../../../resource/open-api.js'
import type { AnyManifest } from '../../manifests.js'
import type { Baseline } from '../compare/baseline.js'
import { isHealthy, type Snapshot } from '../compare/snapshot.js'
import { mentions } from '../compare/words.js'
import type { Player } from '../run/player.js'
import type { RunResult } from '../run/run-scenario.js'
import type { Run } from '../run/run.js'
import type { PlannedFault } from '../scenario/plan.js'
import type { Step } from '../scenario/scenario.js'

export type Reference = (player: Player) => Promise<void>

export interface Script {
  planned: PlannedFault
  /** Gets the result of `reference`, if there is one. */
  play: (player: Player, reference?: RunResult) => Promise<void>
  /** A run to compare with, where the undisturbed one has other specs. */
  reference?: Reference | undefined
  /** It is there if the script edits objects in steps of its own, at whose writes other faults can strike. */
  update?: Update
  /** It lets time pass, so the passing of time excuses nothing. */
  waitsOnPurpose?: boolean
  /** It judges one moment, which a second fault would rightly change. */
  isTriedAlone?: boolean
}

export interface Update {
  /** Plays the first step. */
  begin: (player: Player) => Promise<Snapshot>
  steps: Step[]
  /** Whether an early deletion must end as the scenario's does. The edit of a policy may rightly change that. */
  isDeletedAlike: boolean
  /** Its many writes are only more of those that a smaller edit makes. */
  isLarge: boolean
}

/** An object that the scenario starts with. */
export interface Given {
  /** A Secret has all of its values in `data`, since an apply cannot remove one from `stringData`. */
  manifest: AnyManifest
  kind: Kind
  /** It names no namespace if it is in the run's own. */
  address: Address
  /** Such as `greetings/hello`. */
  target: string
  /** In the first undisturbed run. */
  uid: string
  /** An owner is reconciled, and an input is only read. The rest, such as a ResourceQuota, is left as it is. */
  role: 'owner' | 'input' | 'other'
  /** An owner that is carried out once: it deletes itself, its Job ends, or nothing in its spec can be edited. */
  isRequest: boolean
  /** It is empty for a built-in kind. */
  schema: OpenApiSchema
}

/** What scripts are made from. */
export interface Known {
  baseline: Baseline
  /** The first undisturbed run. */
  run: Run
  given: readonly Given[]
  /** If the passing of time changes the state after the last step, this has one more step, which ends so. */
  expiry?: Baseline | undefined
  /** Time alone changes nothing, so a script may let some pass. */
  isTimeless?: boolean
  /** By resource, the annotations that a reconcile looks for and the scenario's owners lack. */
  annotations?: ReadonlyMap<string, ReadonlySet<string>> | undefined
}

/** The API server refuses what the script would do, so nobody else could do it either. */
export class NotApplicable extends Error {}

export const script = (
  { fault, step = 0, target = '', nth = 1 }: Pick<PlannedFault, 'fault'> & Partial<PlannedFault>,
  play: Script['play'],
): Script => ({ planned: { fault, step, target, nth }, play })

export const unlessRefused = <T>(write: Promise<T>): Promise<T> =>
  write.catch((error: unknown) => {
    const isRefusal =
      error instanceof UsageError || (error instanceof ApiError && error.code >= 400 && error.code < 500)
    throw isRefusal ? new NotApplicable(error.message) : error
  })

export const isTaken = (write: Promise<unknown>): Promise<boolean> =>
  unlessRefused(write).then(
    () => true,
    (error: unknown) => {
      if (error instanceof NotApplicable) return false
      throw error
    },
  )

/** Further objects of a kind would mostly repeat the first one's plans. */
export const firstOfEachKind = <T extends { kind: Kind }>(all: readonly T[]): T[] =>
  all.filter((one) => all.find(({ kind }) => resourceName(kind) === resourceName(one.kind)) === one)

export const isNamedBy = (one: Given, other: Given): boolean =>
  other.kind !== one.kind && mentions(JSON.stringify(other.manifest.spec), one.address.name)

export const manifestsOf = (given: readonly Given[]): AnyManifest[] => given.map(({ manifest }) => manifest)

export const without = (given: readonly Given[], left: readonly Given[]): AnyManifest[] =>
  manifestsOf(given.filter((each) => !left.includes(each)))

export const replacing = (given: readonly Given[], one: Given, other: AnyManifest): AnyManifest[] =>
  given.map((each) => (each === one ? other : each.manifest))

/** Starts the first step with other objects than the scenario's. */
export async function beginWith(
  { run }: Player,
  what: string,
  manifests: readonly AnyManifest[],
): Promise<void> {
  run.beginStep(0)
  run.noteFault(what)
  await unlessRefused(run.begin(manifests))
}

export async function apply({ run }: Player, manifest: AnyManifest): Promise<void> {
  await unlessRefused(run.applier.apply([manifest]))
}

/** Lets the controllers react. No state is expected yet, so waiting too little cannot cause a finding. */
export const pause = ({ run, settle }: Player, quietMs = run.scenario.quietMs / 4): Promise<Snapshot> =>
  settle({ quietMs, unfinished: 0, isBrief: true })

/** Lets the controllers finish their work too, unless that would use up the retries of one that fails. */
export async function rest(player: Player, { baseline }: Known): Promise<Snapshot> {
  const paused = await pause(player)
  const isFailing = paused.standings.some(({ standing }) => standing?.reason === 'Retriable')
  if (isFailing || isHealthy(paused, baseline.snapshotAfter(0))) return paused
  return player.settle({ quietMs: player.run.scenario.quietMs, unfinished: Infinity, mostWaitMs: 120_000 })
}

/** Waits in a state that the scenario does not have, in which some invariants may rightly be broken. */
export async function offRoute(player: Player, waiting: Promise<Snapshot>): Promise<Snapshot> {
  const snapshot = await waiting
  await player.run.invariants.dropBroken()
  return snapshot
}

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

export async function arriveInTurn(player: Player, objects: readonly Given[]): Promise<void> {
  for (const { manifest } of objects) {
    await pause(player)
    await apply(player, manifest)
  }
}
