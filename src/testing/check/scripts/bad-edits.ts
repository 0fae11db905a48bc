// A mistake that is taken back, and an owner that is deleted while it is in trouble.
import { isOfKind } from '../../../kube/kind.js'
import { Pod, StatefulSet } from '../../../kube/kinds.js'
import { imagesOf } from '../../../workloads/images.js'
import type { AnyManifest } from '../../manifests.js'
import { ownerIn } from '../compare/made-once.js'
import type { Snapshot } from '../compare/snapshot.js'
import { mentions } from '../compare/words.js'
import type { Player } from '../run/player.js'
import { describeEdit, editableOwners, fieldName, referentOf } from './edited.js'
import { changesOf, withEdit, type Change } from './edits.js'
import { expectState } from './expect.js'
import {
  apply,
  beginWith,
  manifestsOf,
  offRoute,
  pause,
  replacing,
  script,
  type Given,
  type Known,
  type Script,
} from './script.js'
import { allows } from './values.js'

interface Mistake {
  fault: 'bad-edit' | 'bad-image'
  owner: Given
  edit: Change
}

const mostOfEachSort = 8

export const badEditScripts = (known: Known): Script[] =>
  editableOwners(known)
    .flatMap((owner) => mistakesOf(known, owner))
    .flatMap((mistake) =>
      [false, true].flatMap((isFromStart) => {
        const nth = isFromStart ? 2 : 1
        const target = fieldName(mistake.owner, mistake.edit)
        // Whether a cleanup can do without its inputs is for the faults that delete those.
        const isDeleted = known.run.scenario.mayDeleteEarly && !referentOf(known, mistake.owner, mistake.edit)
        return [
          script({ fault: mistake.fault, target, nth }, (player) =>
            takeBack(player, known, mistake, isFromStart),
          ),
          ...(isDeleted && mistake.fault === 'bad-edit'
            ? [
                script({ fault: 'delete-failing', target, nth }, (player) =>
                  giveUp(player, known, mistake, isFromStart),
                ),
              ]
            : []),
        ]
      }),
    )

/** Values that a schema allows and a controller should not, and valid ones that lead to another image. */
function mistakesOf({ run }: Known, owner: Given): Mistake[] {
  const changes = changesOf(owner.manifest, owner.schema).filter(({ given }) => typeof given !== 'boolean')
  const bad = changes
    .map((edit) => ({ ...edit, value: typeof edit.given === 'string' ? 'Not valid!' : -1 }))
    .filter(({ schema, value }) => allows(schema, value))
  const ofImages = changes.filter(({ given }) =>
    [...run.images.seen].some((image) => mentions(image, String(given)) || image.includes(`v${given}`)),
  )
  return [
    ...bad.slice(0, mostOfEachSort).map((edit): Mistake => ({ fault: 'bad-edit', owner, edit })),
    ...ofImages.slice(0, mostOfEachSort).map((edit): Mistake => ({ fault: 'bad-image', owner, edit })),
  ]
}

async function make(
  player: Player,
  known: Known,
  { owner, edit }: Mistake,
  isFromStart: boolean,
): Promise<{ manifests: AnyManifest[]; troubled: Snapshot }> {
  const { run } = player
  const bad = withEdit(owner.manifest, edit)
  const manifests = replacing(known.given, owner, bad)
  const what = `for a while ${describeEdit(owner, edit)}, and no new image can be pulled`
  if (!isFromStart) await player.playThrough(0)
  run.images.pullOnly(known.run.images.seen)
  if (isFromStart) await beginWith(player, what, manifests)
  else {
    run.noteFault(what)
    await apply(player, bad)
  }
  const troubled = await offRoute(player, pause(player))
  return { manifests, troubled }
}

async function takeBack(player: Player, known: Known, mistake: Mistake, isFromStart: boolean): Promise<void> {
  const { manifests, troubled } = await make(player, known, mistake, isFromStart)
  player.run.note(`check: ${mistake.owner.target} is edited to the spec that was given`)
  await apply(player, mistake.owner.manifest)
  if (troubled.pods.some((pod) => !player.run.images.canPull(pod))) await deleteStuckMembers(player)
  await expectState(player, known, {
    before: troubled,
    edit: { from: manifests, to: manifestsOf(known.given) },
  })
  await player.playDeletion()
}

async function giveUp(player: Player, known: Known, mistake: Mistake, isFromStart: boolean): Promise<void> {
  await make(player, known, mistake, isFromStart)
  await player.playDeletion()
}

/** A StatefulSet never replaces a pod that was not ready. Kubernetes' manual leaves that to a person. */
async function deleteStuckMembers(player: Player): Promise<void> {
  const { images, view } = player.run
  const snapshot = await pause(player)
  for (const pod of snapshot.pods.filter((each) => !images.canPull(each))) {
    const set = ownerIn(snapshot, pod)
    if (!set || !isOfKind(StatefulSet, set) || set.spec?.updateStrategy?.type === 'OnDelete') continue
    const wanted = imagesOf({ metadata: {}, spec: set.spec?.template.spec })
    const isOutdated = [...imagesOf(pod)].some(([name, image]) => wanted.get(name) !== image)
    if (isOutdated) await view.client.delete(Pod, pod)
  }
}
