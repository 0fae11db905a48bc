// Objects that come late, come in another order, or go away for a while.
import { expectState } from './expect.js'
import {
  apply,
  arriveInTurn,
  beginWith,
  pause,
  remove,
  script,
  without,
  type Given,
  type Known,
  type Script,
} from './script.js'
import { updateScript } from './updates.js'

export function arrivalScripts(known: Known): Script[] {
  const moving = known.given.filter(({ role }) => role !== 'other')
  if (moving.length < 2) return []
  return [
    ...moving.map((each) =>
      updateScript(known, {
        planned: { fault: 'late', target: each.target },
        what: `${each.target} comes late`,
        manifests: without(known.given, [each]),
        isDeletedAlike: false,
      }),
    ),
    ...moving.filter(({ role }) => role === 'input').map((input) => gone(known, input)),
    script({ fault: 'order' }, async (player) => {
      await beginWith(player, 'the objects come in reverse order', without(known.given, moving))
      await arriveInTurn(player, moving.slice(1).toReversed())
      const before = await pause(player)
      await player.run.invariants.dropBroken()
      await arriveInTurn(player, moving.slice(0, 1))
      await expectState(player, known, { before })
    }),
  ]
}

const gone = (known: Known, input: Given): Script =>
  script({ fault: 'gone', target: input.target }, async (player) => {
    await player.playThrough(0)
    player.run.noteFault(`${input.target} is deleted for a while`)
    await remove(player, input)
    const before = await pause(player)
    await player.run.invariants.dropBroken()
    await apply(player, input.manifest)
    // The state may look right before the controller has heard of the return.
    await pause(player)
    await expectState(player, known, { before })
    await player.playDeletion()
  })
