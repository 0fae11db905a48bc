// Objects that come late, come in another order, or go away for a while.
import type { AnyManifest } from '../../manifests.js'
import type { Player } from '../run/player.js'
import {
  apply,
  beginWith,
  disturb,
  expectState,
  pause,
  remove,
  script,
  type Given,
  type Known,
  type Script,
} from './script.js'

export function arrivalScripts({ given }: Known): Script[] {
  const moving = given.filter(({ role }) => role !== 'other')
  if (moving.length < 2) return []
  const arriving =
    (later: Given[], what: string) =>
    async (player: Player): Promise<void> => {
      await beginWith(player, what, without(given, later))
      await arriveInTurn(player, later)
      await expectState(player, 0)
    }
  return [
    ...moving.map((each) =>
      script({ fault: 'late', target: each.target }, arriving([each], `${each.target} comes late`)),
    ),
    ...moving.filter(({ role }) => role === 'input').map(gone),
    script({ fault: 'order' }, arriving(moving.toReversed(), 'the objects come in reverse order')),
  ]
}

export const without = (given: readonly Given[], left: readonly Given[]): AnyManifest[] =>
  given.filter((each) => !left.includes(each)).map(({ manifest }) => manifest)

export async function arriveInTurn(player: Player, objects: readonly Given[]): Promise<void> {
  for (const { manifest } of objects) {
    await pause(player)
    await apply(player, manifest)
  }
}

const gone = (input: Given): Script =>
  script({ fault: 'gone', target: input.target }, async (player) => {
    await player.playThrough(0)
    disturb(player, `${input.target} is deleted for a while`)
    await remove(player, input)
    await arriveInTurn(player, [input])
    // The state may look right before the controller has heard of the return.
    await pause(player)
    await expectState(player, 0)
  })
