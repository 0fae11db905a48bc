// Specs and inputs that change.
import { equal, fieldOf, valueAt } from '../../../kube/json.js'
import { resourceName } from '../../../kube/kind.js'
import { ConfigMap, Namespace, Secret } from '../../../kube/kinds.js'
import type { AnyManifest } from '../../manifests.js'
import { isHealthy, objectIn } from '../compare/snapshot.js'
import { FaultInjector } from '../run/fault-injector.js'
import type { Player } from '../run/player.js'
import type { RunResult } from '../run/run-scenario.js'
import { canWait, numbered, type PlannedFault } from '../scenario/plan.js'
import { annotationEdits } from './annotations.js'
import { changesOf, editsOf, isChange, isOfChoice, withEdit, type Edit } from './edits.js'
import { expectState } from './expect.js'
import {
  apply,
  beginWith,
  firstOfEachKind,
  isTaken,
  manifestsOf,
  NotApplicable,
  offRoute,
  replacing,
  rest,
  script,
  type Given,
  type Known,
  type Script,
} from './script.js'
import { isWorking, updateScript } from './updates.js'
import { twoDigits } from './values.js'
import { droppedZeros } from './zero-values.js'

const mostEditsOfInput = 6
const mostInputs = 8

export function editScripts(known: Known): Script[] {
  const owners = editableOwners(known)
  const inputs = known.given.filter((each) => each.role === 'input' || isReadNamespace(known, each))
  return [
    ...owners.flatMap((owner) =>
      [...editsOf(owner.manifest, owner.schema), ...annotationEdits(known, owner)].map((edit) =>
        edited(known, 'edited', owner, edit),
      ),
    ),
    ...inputs.slice(0, mostInputs).flatMap((input) =>
      editsOf(input.manifest, input.schema)
        .filter((edit) => !isOverridden(known, input, edit))
        .slice(0, mostEditsOfInput)
        .map((edit) => edited(known, 'changed-input', input, edit)),
    ),
    ...owners.slice(0, 1).flatMap((owner) => midEdits(known, owner)),
    ...fresh(known),
  ]
}

const isEditable = ({ role, isRequest }: Given): boolean => role === 'owner' && !isRequest

export const editableOwners = ({ given }: Known): Given[] => firstOfEachKind(given.filter(isEditable))

/** One that other objects of the scenario live in cannot go, but its labels can change. */
const isReadNamespace = ({ run }: Known, { kind, uid }: Given): boolean =>
  kind.kind === Namespace.kind && run.scope.created.has(uid) && run.traffic.read.has(resourceName(kind))

/** The controller sets this field of its input itself. */
function isOverridden({ baseline }: Known, { uid, manifest }: Given, edit: Edit): boolean {
  const stored = objectIn(baseline.snapshotAfter(0), uid)
  const path = edit.steps.map(String)
  return isChange(edit) && valueAt(stored, path) !== valueAt(manifest, path)
}

export const fieldName = ({ target }: Given, { steps }: Edit): string => `${target}/${steps.join('.')}`

export function describeEdit(given: Given, edit: Edit): string {
  const isSecret = given.kind.kind === Secret.kind && edit.value !== undefined
  return `${fieldName(given, edit)} is ${isSecret ? 'another value' : (JSON.stringify(edit.value) ?? 'absent')}`
}

/** The object of the scenario that a field names. */
export const referentOf = ({ given }: Known, owner: Given, edit: Edit): Given | undefined =>
  given.find((each) => each !== owner && each.address.name === edit.given && edit.steps[0] === 'spec')

function edited(known: Known, fault: 'edited' | 'changed-input', given: Given, wanted: Edit): Script {
  const { edit, extra } = wanted.nth === 1 ? withOtherReferent(known, given, wanted) : { edit: wanted }
  return updateScript(known, {
    planned: { fault, target: fieldName(given, edit), nth: edit.nth },
    what: `at first ${describeEdit(given, edit)}`,
    manifests: replacing(known.given, given, withEdit(given.manifest, edit)),
    extra,
    isDeletedAlike: !isOfChoice(edit),
    problemsAtFirst: (first) => (fault === 'edited' ? droppedZeros(known, given, edit, first) : []),
    isLarge: edit.value === twoDigits,
    mayPause: fault === 'edited' && (isOfChoice(edit) || edit.steps[0] === 'metadata'),
  })
}

/** A reference moves to another object of the scenario, or to a Secret or ConfigMap that is made for it. */
function withOtherReferent(known: Known, owner: Given, edit: Edit): { edit: Edit; extra?: AnyManifest } {
  const referent = referentOf(known, owner, edit)
  if (!referent || typeof edit.value !== 'string') return { edit }
  const peer = known.given.find((each) => each.kind === referent.kind && ![referent, owner].includes(each))
  if (peer) return { edit: { ...edit, value: peer.address.name } }
  if (![Secret.kind, ConfigMap.kind].includes(referent.kind.kind)) return { edit }
  const [change] = changesOf(referent.manifest, referent.schema)
  // With no labels, no selector takes it for one more input.
  const metadata = { name: edit.value, namespace: referent.address.namespace }
  return { edit, extra: { ...(change ? withEdit(referent.manifest, change) : referent.manifest), metadata } }
}

/** The owner with every change that the server accepts. */
export async function withAllChanges({ run }: Player, known: Known, owner: Given): Promise<AnyManifest> {
  const isAccepted = ({ metadata: { name, namespace, labels }, ...rest }: AnyManifest): Promise<boolean> =>
    isTaken(
      run.view.client.create(
        owner.kind,
        { ...rest, metadata: { name, namespace, labels } },
        { dryRun: true },
      ),
    )
  let other = owner.manifest
  const changes = changesOf(owner.manifest, owner.schema).filter((edit) => !referentOf(known, owner, edit))
  // A choice may pause the owner, so it is changed only if nothing else can be.
  for (const edit of changes.every(isOfChoice) ? changes : changes.filter((each) => !isOfChoice(each))) {
    const next = withEdit(other, edit)
    if (await isAccepted(next)) other = next
  }
  if (other === owner.manifest) throw new NotApplicable()
  return other
}

function midEdits(known: Known, owner: Given): Script[] {
  if (changesOf(owner.manifest, owner.schema).length === 0) return []
  const otherObjects = async (player: Player) =>
    replacing(known.given, owner, await withAllChanges(player, known, owner))

  /** Shows what the other spec leads to, and which invariants count on the one that was given. */
  async function reference(player: Player): Promise<void> {
    await beginWith(player, 'the spec is another', await otherObjects(player))
    player.record(await offRoute(player, rest(player, known)))
  }

  async function play(player: Player, planned: PlannedFault, unedited?: RunResult): Promise<void> {
    const { run } = player
    const edit = { from: await otherObjects(player), to: manifestsOf(known.given) }
    for (const name of unedited?.run.invariants.atRestOnly ?? []) run.invariants.atRestOnly.add(name)
    let isEdited = false
    const injector = new FaultInjector(planned, run)
    injector.action = () =>
      apply(player, owner.manifest).then(
        () => void (isEdited = true),
        () => {},
      )
    run.injectors.unshift(injector)
    await beginWith(
      player,
      `at first the spec is ${JSON.stringify(edit.from[known.given.indexOf(owner)]?.spec)}`,
      edit.from,
    )
    await rest(player, known)
    // With the other spec, the write may never come.
    if (!isEdited) throw new NotApplicable()
    await expectState(player, known, { edit, before: unedited?.steps[0]?.settled })
    await player.playDeletion()
  }

  return numbered(known.baseline.writesByStep[0] ?? [])
    .filter(canWait)
    .map(({ target, nth }): Script => {
      const planned: PlannedFault = { fault: 'mid-edit', step: 0, target, nth }
      return {
        planned,
        play: (player, unedited) => play(player, planned, unedited),
        reference,
      }
    })
}

/** It applies only if the user's steps do nothing but edit specs. */
function fresh(known: Known): Script[] {
  const { baseline, run, given } = known
  const last = run.scenario.steps.length - 2
  const [atFirst, atLast] = [baseline.snapshotAfter(0), baseline.snapshotAfter(last)]
  const edits = run.traffic.scenarioWrites.slice(given.length).filter(({ verb }) => verb !== 'delete')
  const onlyEdits = edits.every(({ target }) =>
    given.some((each) => isEditable(each) && each.target === target),
  )
  if (run.scenario.setup || run.hasSkippedAhead || edits.length === 0 || !onlyEdits) return []
  const manifests: AnyManifest[] = []
  for (const each of given) {
    const [before, after] = [atFirst, atLast].map(({ objects }) =>
      objects.find(({ metadata }) => metadata.uid === each.uid),
    )
    if (!before || !after || !isHealthy(atLast, atFirst)) return []
    const parts = ['labels', 'annotations'] as const
    if (!parts.every((part) => equal(before.metadata[part], after.metadata[part]))) return []
    const spec = fieldOf(after, 'spec')
    if (JSON.stringify(spec ?? {}).includes(atLast.namespace)) return []
    manifests.push(isEditable(each) ? { ...each.manifest, spec } : each.manifest)
  }
  const edit = { from: manifestsOf(given), to: manifests }
  return [
    {
      ...script({ fault: 'fresh', step: last }, async (player, reference) => {
        const expected = reference?.steps[0]?.settled
        if (!expected || !isWorking(expected, atFirst)) throw new NotApplicable()
        await player.playThrough(last)
        player.run.noteFault('the state is compared with that of objects that were created with these specs')
        await expectState(player, known, { step: last, expected, before: atFirst, edit })
      }),
      async reference(player) {
        await beginWith(player, 'the objects are created as the steps leave them', manifests)
        player.record(await rest(player, known))
      },
    },
  ]
}
