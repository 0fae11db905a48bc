// Someone else has been there first. A controller may adopt their work, but may not simply undo it.
import { fieldOf, isFields, valueAt } from '../../../kube/json.js'
import { extract } from '../../../runtime/managed-fields/extract.js'
import { ownerOf } from '../../../runtime/ownership/record.js'
import { leavesOf } from '../compare/set-fields.js'
import { objectIn } from '../compare/snapshot.js'
import type { Player } from '../run/player.js'
import { failOn, problem } from '../scenario/problem.js'
import { childrenIn, type Child } from './children.js'
import { withEdit } from './edits.js'
import {
  beginWith,
  firstOfEachKind,
  manifestsOf,
  pause,
  replacing,
  script,
  unlessRefused,
  type Given,
  type Known,
  type Script,
} from './script.js'

export function strangerScripts(known: Known): Script[] {
  if (!known.run.scenario.mayDeleteEarly) return []
  const { namespace } = known.baseline.snapshotAfter(0)
  const children = childrenIn(known, ({ metadata }) => metadata.namespace === namespace)
  // The deletion step would take a stranger's object of a kind that is reconciled.
  const named = firstOfEachKind(
    children.filter(
      (child) => child.step === 0 && !child.target.includes('*') && !known.run.isDeletedAtEnd(child),
    ),
  )
  return [
    ...named.map((child) =>
      script({ fault: 'stranger', target: child.target }, (player) => meet(player, known, child)),
    ),
    ...known.given.filter(({ role }) => role === 'input').flatMap((input) => setAlready(known, input)),
  ].map((each) => ({ ...each, isTriedAlone: true }))
}

/** The controller sets a field of an input and takes that back at the end, as in cordoning a Node. */
function setAlready({ baseline, given }: Known, input: Given): Script[] {
  const specAfter = (step: number): unknown =>
    fieldOf(objectIn(baseline.snapshotAfter(step), input.uid) ?? {}, 'spec')
  const atEnd = specAfter(baseline.stepCount - 1)
  return leavesOf(specAfter(0))
    .filter(([steps, value]) => atEnd && steps.length === 1 && valueAt(atEnd, steps) !== value)
    .map(([[name = ''], value]) => {
      const target = `${input.target}/spec.${name}`
      const theirs = withEdit(input.manifest, { steps: ['spec', name], value, schema: {}, nth: 1 })
      return script({ fault: 'stranger', target }, async (player) => {
        player.run.invariants.isSuspended = true
        await beginWith(player, `someone else has set ${target} already`, replacing(given, input, theirs))
        await pause(player)
        await player.deleteAndSettle()
        if (valueAt(await player.run.view.client.get(input.kind, input.address), ['spec', name]) !== value)
          failOn([problem('different-state', `${target} is undone, but it was someone else's`)])
      })
    })
}

async function meet(player: Player, { given }: Known, { kind, object, target }: Child): Promise<void> {
  const { run } = player
  const {
    apiVersion,
    metadata: { name, managedFields = [] },
  } = object
  const content = extract(object, managedFields.find(({ subresource }) => !subresource)?.fieldsV1 ?? {})
  const theirs = { ...(isFields(content) && content), apiVersion, kind: kind.kind, metadata: { name } }
  // The invariants count on the controller's own children.
  run.invariants.isSuspended = true
  await beginWith(player, `someone else has made ${target} already`, [theirs, ...manifestsOf(given)])
  const uid = run.applied.find((each) => each.object.kind === kind.kind && each.object.metadata.name === name)
    ?.object.metadata.uid

  /** Resolves to whether it is still the stranger's. */
  async function isLeftAlone(): Promise<boolean> {
    await pause(player)
    const now = await run.view.client.get(kind, name)
    if (!now || now.metadata.uid !== uid || now.metadata.deletionTimestamp)
      failOn([problem('different-state', `${target} is deleted, but it was someone else's`)])
    return now !== undefined && (ownerOf(now)?.link ?? 'none') === 'none'
  }

  if (!(await isLeftAlone())) return
  for (const input of given.filter(({ role }) => role === 'input')) {
    run.note(`check: ${input.target} is deleted`)
    await unlessRefused(run.view.client.delete(input.kind, input.address))
    if (!(await isLeftAlone())) return
  }
  await player.deleteAndSettle()
  await isLeftAlone()
}
