// Someone else's object has the name that a child would have. A controller may adopt it, but may not simply delete it.
import { isFields } from '../../../kube/json.js'
import { extract } from '../../../runtime/managed-fields/extract.js'
import { ownerOf } from '../../../runtime/ownership/record.js'
import type { Player } from '../run/player.js'
import { failOn, problem } from '../scenario/problem.js'
import { childrenIn, type Child } from './children.js'
import {
  beginWith,
  firstOfEachKind,
  manifestsOf,
  pause,
  script,
  unlessRefused,
  type Known,
  type Script,
} from './script.js'

export function strangerScripts(known: Known): Script[] {
  if (!known.run.scenario.mayDeleteEarly) return []
  const { namespace } = known.baseline.snapshotAfter(0)
  const children = childrenIn(known, ({ metadata }) => metadata.namespace === namespace)
  return firstOfEachKind(children.filter(({ step, target }) => step === 0 && !target.includes('*'))).map(
    (child) => ({
      ...script({ fault: 'stranger', target: child.target }, (player) => meet(player, known, child)),
      isTriedAlone: true,
    }),
  )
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
