// Objects that come late, come in another order, or go away for a while.
import type { Snapshot } from '../compare/snapshot.js'
import { failOn, problem } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'
import { expectState } from './expect.js'
import {
  apply,
  arriveInTurn,
  beginWith,
  isNamedBy,
  offRoute,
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
      const before = await offRoute(player, pause(player))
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
    const before = await offRoute(player, pause(player))
    failOn(blocked(known, input, before))
    await apply(player, input.manifest)
    // The state may look right before the controller has heard of the return.
    await pause(player)
    await expectState(player, known, { before })
    await player.playDeletion()
  })

/** If one owner names the input, another that does not must not keep failing for want of it. */
function blocked({ given }: Known, input: Given, { standings }: Snapshot): Problem[] {
  const needs = (one: Given, other: Given, seen = [one]): boolean =>
    isNamedBy(other, one) ||
    given.some((each) => !seen.includes(each) && isNamedBy(each, one) && needs(each, other, [...seen, each]))
  const owners = given.filter(({ role }) => role === 'owner')
  if (!owners.some((owner) => needs(owner, input))) return []
  const isFailing = ({ kind, address }: Given): boolean =>
    standings.some(
      (each) =>
        each.kind === kind.kind && each.name === address.name && each.standing?.reason === 'Retriable',
    )
  return owners
    .filter((owner) => isFailing(owner) && !needs(owner, input))
    .map(({ target }) =>
      problem('false-failure', `${target} keeps failing, and only another object names ${input.target}`),
    )
}
