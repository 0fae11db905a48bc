// An edit that comes while its owner is paused or in trouble must be honoured once that has passed.
import type { AnyManifest } from '../../manifests.js'
import { isHealthy } from '../compare/snapshot.js'
import type { Player } from '../run/player.js'
import { annotationEdits } from './annotations.js'
import { describeEdit, editableOwners, fieldName, withAllChanges } from './edited.js'
import { changesOf, editsOf, isOfChoice, withEdit, type Edit } from './edits.js'
import { expectState } from './expect.js'
import { failPods, stepWithPods } from './pods.js'
import {
  apply,
  beginWith,
  manifestsOf,
  NotApplicable,
  offRoute,
  pause,
  remove,
  replacing,
  rest,
  script,
  type Given,
  type Known,
  type Script,
} from './script.js'

interface Trouble {
  target: string
  what: string
  /** It is part of the owner for as long as the trouble lasts. */
  held?: Edit
  /** Resolves to what ends it. */
  begin?: (player: Player) => Promise<(() => Promise<void>) | undefined>
}

const mostOfEachSort = 4

export const meanwhileScripts = (known: Known): Script[] =>
  editableOwners(known)
    .filter(({ manifest, schema }) => !changesOf(manifest, schema).every(isOfChoice))
    .flatMap((owner) =>
      troublesOf(known, owner).map(({ target, ...trouble }) =>
        script({ fault: 'edit-meanwhile', target }, (player) => editDuring(player, known, owner, trouble)),
      ),
    )

function troublesOf(known: Known, owner: Given): Trouble[] {
  const choices = [
    ...editsOf(owner.manifest, owner.schema).filter(isOfChoice),
    ...annotationEdits(known, owner),
  ]
  const inputs = known.given.filter(({ role }) => role === 'input')
  const unready: Trouble = {
    target: `${owner.target}/pods`,
    what: 'every pod is unready',
    begin: (player) => failPods(player, known),
  }
  // A token may have expired by then, and a deadline that counts from the creation has.
  const old: Trouble = {
    target: `${owner.target}/age`,
    what: 'a month has passed',
    begin: ({ run }) => run.view.advance('30d').then(() => undefined),
  }
  return [
    ...choices
      .filter(({ nth }) => nth === 1)
      .slice(0, mostOfEachSort)
      .map((held) => ({ target: fieldName(owner, held), what: describeEdit(owner, held), held })),
    ...inputs.slice(0, mostOfEachSort).map((input): Trouble => ({
      target: `${owner.target}/${input.target}`,
      what: `${input.target} is gone`,
      begin: (player) => remove(player, input).then(() => () => apply(player, input.manifest)),
    })),
    ...(stepWithPods(known) === 0 ? [unready] : []),
    ...(known.isTimeless ? [old] : []),
  ]
}

async function editDuring(
  player: Player,
  known: Known,
  owner: Given,
  { what, held, begin }: Omit<Trouble, 'target'>,
): Promise<void> {
  const holding = (manifest: AnyManifest): AnyManifest => (held ? withEdit(manifest, held) : manifest)
  const other = await withAllChanges(player, known, owner)
  await beginWith(
    player,
    `at first the spec is ${JSON.stringify(other.spec)}`,
    replacing(known.given, owner, other),
  )
  if (!isHealthy(await offRoute(player, rest(player, known)), known.baseline.snapshotAfter(0)))
    throw new NotApplicable()

  player.run.noteFault(`now ${what}`)
  const end = await begin?.(player)
  await apply(player, holding(other))
  const before = await offRoute(player, pause(player))
  player.run.note(`check: meanwhile ${owner.target} is edited to the spec that was given`)
  await apply(player, holding(owner.manifest))
  await offRoute(player, pause(player))
  player.run.note('check: all else is as it was given again')
  await end?.()
  await apply(player, owner.manifest)
  await pause(player)
  const edit = { from: replacing(known.given, owner, holding(other)), to: manifestsOf(known.given) }
  await expectState(player, known, { before, edit })
}
