// A random value cannot come back as it was. But no owner may be Ready while it is missing, or while its copies or
// what is worked out from it disagree.
import { fieldOf } from '../../../kube/json.js'
import type { KubeObject } from '../../../kube/kind.js'
import { Secret } from '../../../kube/kinds.js'
import { isRetained } from '../../../runtime/ownership/record.js'
import { isCreatedOnce, ownerIn, runsOnce } from '../compare/made-once.js'
import { labelOf, type Snapshot } from '../compare/snapshot.js'
import type { Player } from '../run/player.js'
import { failOn, problem } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'
import { childrenIn, reach, type Child } from './children.js'
import { promptMs } from './expect.js'
import { pause, script, unlessRefused, type Known, type Script } from './script.js'

const secretsIn = (known: Known): Child[] =>
  childrenIn(known, (object, snapshot) => {
    const owner = ownerIn(snapshot, object)
    const isOnce =
      isRetained(object) || isCreatedOnce(object, snapshot) || (owner && runsOnce(owner, snapshot))
    return !isOnce && known.baseline.holdsRandomData(object, snapshot)
  })

function randomKeysOf({ baseline }: Known, { step, object }: Child): string[] {
  const fixed = baseline.fixedPaths(step, object)
  return Object.keys(fieldOf(object, 'data') ?? {}).filter((key) => !fixed.includes(`data.${key}`))
}

export const randomSecretScripts = (known: Known): Script[] =>
  secretsIn(known).flatMap((child) => {
    const { step, target, kind } = child
    const [key = ''] = randomKeysOf(known, child)
    const data = { [key]: btoa('changed-by-hand') }
    return [
      script({ fault: 'delete-child', step, target }, (player) =>
        damage(player, known, child, 'deleted', (secret) => player.run.view.client.delete(kind, secret)),
      ),
      script({ fault: 'drift', step, target: `${target}/data.${key}` }, (player) =>
        damage(player, known, child, 'changed', (secret) =>
          player.run.view.client.patch(Secret, secret, { data }),
        ),
      ),
    ].map((each) => ({ ...each, isTriedAlone: true }))
  })

async function damage(
  player: Player,
  known: Known,
  child: Child,
  how: string,
  write: (secret: KubeObject) => Promise<unknown>,
): Promise<void> {
  const { baseline } = known
  const secret = await reach(player, child)
  player.run.noteFault(`${child.target} is ${how} by hand`)
  await unlessRefused(write(secret))
  await pause(player)
  function problemsWith(now: Snapshot): Problem[] {
    if (!isReady(now)) return []
    const count = ({ objects }: Snapshot): number => objects.filter(({ kind }) => kind === secret.kind).length
    return count(now) < count(baseline.snapshotAfter(child.step))
      ? [problem('different-state', `${labelOf(secret.kind, secret.metadata, now.namespace)} is missing`)]
      : baseline.brokenCopies(child.step, baseline.flatten(now))
  }
  const settled = await player.settleWithout(problemsWith, { resyncs: true, mostWaitMs: promptMs })
  if (!isReady(settled)) return
  for (const other of secretsIn(known).filter(
    ({ step, target }) => step <= child.step && !target.includes('*'),
  ))
    for (const key of randomKeysOf(known, other))
      if (
        (other.target !== child.target || key !== randomKeysOf(known, child)[0]) &&
        (await player.run.probe(() => isOutdated(player, other.object.metadata.name, key)))
      )
        failOn([
          problem('different-state', `${other.target}: data.${key} is still what the old value led to`),
        ])
}

const isReady = ({ standings }: Snapshot): boolean =>
  standings.length > 0 && standings.every(({ standing }) => standing?.state === 'Ready')

/** A value that comes back the same each time is worked out from others, as a signature is. It must have been so before. */
async function isOutdated(player: Player, name: string, key: string): Promise<boolean> {
  const { client } = player.run.view
  const valueNow = async () => (await client.get(Secret, name))?.data?.[key]
  async function after(value: string | null): Promise<string | undefined> {
    await unlessRefused(client.patch(Secret, name, { data: { [key]: value } }))
    await pause(player)
    return valueNow()
  }
  const held = await valueNow()
  if (held === undefined) return false
  const [first, second] = [await after(null), await after(null)]
  if (first !== undefined && first === second) return first !== held
  await after(held)
  return false
}
