// An object that is edited into a state must end as one that was created in it.
import { equal, fieldOf } from '../../../kube/json.js'
import type { AnyManifest } from '../../manifests.js'
import { runsOnce } from '../compare/history.js'
import type { Snapshot } from '../compare/snapshot.js'
import { FaultInjector } from '../run/fault-injector.js'
import type { Player } from '../run/player.js'
import { numbered, type PlannedFault } from '../scenario/plan.js'
import { badEditsOf, editsOf, withEdit, type Edit } from './edits.js'
import {
  apply,
  beginWith,
  disturb,
  expectState,
  NotApplicable,
  pause,
  script,
  unlessRefused,
  type Given,
  type Known,
  type Script,
} from './script.js'

export function editScripts(known: Known): Script[] {
  const { baseline, run, given } = known
  const snapshots = run.scenario.steps.map((_, step) => baseline.snapshotAfter(step))
  const isEditable = ({ uid, schema }: Given): boolean =>
    schema !== undefined &&
    !snapshots.some((snapshot) =>
      snapshot.objects.some((each) => each.metadata.uid === uid && runsOnce(each, snapshot)),
    )
  const editable = given.filter(isEditable)
  // Further objects of a kind would mostly repeat the first one's plans.
  const chosen = editable.filter((owner) => editable.find(({ kind }) => kind === owner.kind) === owner)
  return [
    ...chosen.flatMap((owner) => {
      const edits = editsOf(specOf(owner.manifest), owner.schema ?? {})
      const bad = badEditsOf(specOf(owner.manifest), owner.schema ?? {})
      return [...edits.map((edit) => edited(known, owner, edit)), ...bad.map((edit) => badEdit(owner, edit))]
    }),
    ...chosen.slice(0, 1).flatMap((owner) => midEdits(known, owner)),
    ...fresh(known, editable),
  ]
}

const specOf = (manifest: object): unknown => fieldOf(manifest, 'spec') ?? {}
const withSpec = (manifest: AnyManifest, spec: unknown): AnyManifest => Object.assign({}, manifest, { spec })
const afterEdit = (manifest: AnyManifest, edit: Edit): AnyManifest =>
  withSpec(manifest, withEdit(specOf(manifest), edit))
const fieldName = ({ target }: Given, { steps }: Edit): string => `${target}/${['spec', ...steps].join('.')}`
const describeEdit = (owner: Given, edit: Edit): string =>
  `${fieldName(owner, edit)} is ${JSON.stringify(edit.value)}`

const replacing = ({ given }: Known, owner: Given, other: AnyManifest): AnyManifest[] =>
  given.map((each) => (each === owner ? other : each.manifest))

function stalledMessage({ kind, address }: Given, { standings }: Snapshot): string | undefined {
  const { standing } = standings.find((each) => each.kind === kind.kind && each.name === address.name) ?? {}
  return standing?.state === 'Stalled' ? standing.message : undefined
}

/** A controller may refuse an edit, and say so. It may not go on reporting what was wrong before the edit. */
const refusesEdit =
  (owner: Given, before?: Snapshot) =>
  (now: Snapshot): boolean =>
    ![undefined, before && stalledMessage(owner, before)].includes(stalledMessage(owner, now))

async function editBack(player: Player, owner: Given): Promise<void> {
  const before = await pause(player)
  player.run.note(`check: ${owner.target} is edited to the spec that was given`)
  await apply(player, owner.manifest)
  await expectState(player, 0, { isRightToo: refusesEdit(owner, before) })
}

const edited = (known: Known, owner: Given, edit: Edit): Script =>
  script({ fault: 'edited', target: fieldName(owner, edit), nth: edit.isHigher ? 2 : 1 }, async (player) => {
    await beginWith(
      player,
      `at first ${describeEdit(owner, edit)}`,
      replacing(known, owner, afterEdit(owner.manifest, edit)),
    )
    await editBack(player, owner)
  })

const badEdit = (owner: Given, edit: Edit): Script =>
  script({ fault: 'bad-edit', target: fieldName(owner, edit) }, async (player) => {
    await player.playThrough(0)
    disturb(player, `for a while ${describeEdit(owner, edit)}`)
    await apply(player, afterEdit(owner.manifest, edit))
    await editBack(player, owner)
  })

function midEdits(known: Known, owner: Given): Script[] {
  const changes = editsOf(specOf(owner.manifest), owner.schema ?? {}).filter(
    ({ given, isHigher }) => given !== undefined && !isHigher,
  )
  if (changes.length === 0) return []
  return numbered(known.baseline.writesByStep[0] ?? []).map(({ target, nth }) => {
    const planned: PlannedFault = { fault: 'mid-edit', step: 0, target, nth }
    return script(planned, async (player) => {
      const { run } = player
      let other = owner.manifest
      for (const edit of changes) {
        const next = afterEdit(other, edit)
        if (await isAccepted(player, owner, next)) other = next
      }
      if (other === owner.manifest) throw new NotApplicable()
      let isEdited = false
      const edit = () =>
        apply(player, owner.manifest).then(
          () => void (isEdited = true),
          () => {},
        )
      const injector = new FaultInjector(planned, run, edit)
      run.injectors.unshift(injector)
      await beginWith(
        player,
        `at first the spec is ${JSON.stringify(specOf(other))}`,
        replacing(known, owner, other),
      )
      await pause(player)
      // With the other spec, the write may never come.
      if (!isEdited) throw new NotApplicable()
      await expectState(player, 0, { isRightToo: refusesEdit(owner) })
    })
  })
}

function isAccepted({ run }: Player, { kind }: Given, manifest: AnyManifest): Promise<boolean> {
  const metadata = { name: manifest.metadata.name, labels: manifest.metadata.labels }
  return unlessRefused(run.view.client.create(kind, { ...manifest, metadata }, { dryRun: true })).then(
    () => true,
    () => false,
  )
}

/** It applies only if the user's steps do nothing but edit specs. */
function fresh({ baseline, run, given }: Known, editable: Given[]): Script[] {
  const last = run.scenario.steps.length - 2
  const [atFirst, atLast] = [baseline.snapshotAfter(0), baseline.snapshotAfter(last)]
  const edits = run.traffic.scenarioWrites.slice(given.length).filter(({ verb }) => verb !== 'delete')
  const onlyEdits = edits.every(({ target }) => editable.some((owner) => owner.target === target))
  if (run.scenario.setup || run.hasSkippedAhead || edits.length === 0 || !onlyEdits) return []
  const manifests: AnyManifest[] = []
  for (const each of given) {
    const [before, after] = [atFirst, atLast].map(({ objects }) =>
      objects.find(({ metadata }) => metadata.uid === each.uid),
    )
    if (!before || !after || stalledMessage(each, atLast) !== undefined) return []
    if (
      !(['labels', 'annotations'] as const).every((part) =>
        equal(before.metadata[part], after.metadata[part]),
      )
    )
      return []
    if (JSON.stringify(specOf(after)).includes(atLast.namespace)) return []
    manifests.push(editable.includes(each) ? withSpec(each.manifest, specOf(after)) : each.manifest)
  }
  return [
    script({ fault: 'fresh', step: last }, async (player) => {
      await beginWith(player, 'the objects are created as the steps leave them', manifests)
      await expectState(player, last, { longer: 'expected' })
    }),
  ]
}
