// A random value cannot come back as it was, but no owner may be Ready while it is missing or its copies disagree.
import { fieldOf } from '../../../kube/json.js'
import type { KubeObject } from '../../../kube/kind.js'
import { Secret } from '../../../kube/kinds.js'
import { isRetained } from '../../../runtime/ownership/record.js'
import { isCreatedOnce, ownerIn, runsOnce } from '../compare/made-once.js'
import { labelOf, type Snapshot } from '../compare/snapshot.js'
import type { Player } from '../run/player.js'
import { problem } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'
import { childrenIn, reach, type Child } from './children.js'
import { promptMs } from './expect.js'
import { pause, script, unlessRefused, type Known, type Script } from './script.js'

export const randomSecretScripts = (known: Known): Script[] =>
  childrenIn(known, (object, snapshot) => {
    const owner = ownerIn(snapshot, object)
    const isOnce =
      isRetained(object) || isCreatedOnce(object, snapshot) || (owner && runsOnce(owner, snapshot))
    return !isOnce && known.baseline.holdsRandomData(object, snapshot)
  }).flatMap((child) => {
    const { step, target, object, kind } = child
    const fixed = known.baseline.fixedPaths(step, object)
    const key =
      Object.keys(fieldOf(object, 'data') ?? {}).find((each) => !fixed.includes(`data.${each}`)) ?? ''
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
  { baseline }: Known,
  child: Child,
  how: string,
  write: (secret: KubeObject) => Promise<unknown>,
): Promise<void> {
  const secret = await reach(player, child)
  player.run.noteFault(`${child.target} is ${how} by hand`)
  await unlessRefused(write(secret))
  await pause(player)
  function problemsWith(now: Snapshot): Problem[] {
    if (now.standings.some(({ standing }) => standing?.state !== 'Ready')) return []
    const count = ({ objects }: Snapshot): number => objects.filter(({ kind }) => kind === secret.kind).length
    return count(now) < count(baseline.snapshotAfter(child.step))
      ? [problem('different-state', `${labelOf(secret.kind, secret.metadata, now.namespace)} is missing`)]
      : baseline.brokenCopies(child.step, baseline.flatten(now))
  }
  await player.settleWithout(problemsWith, { resyncs: true, mostWaitMs: promptMs })
}
