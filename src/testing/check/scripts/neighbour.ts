// A second owner comes and goes, and must take nothing of the first one's with it.
import { isFields, isList } from '../../../kube/json.js'
import { childNamed, type OpenApiSchema } from '../../../resource/open-api.js'
import { describeDifference } from '../compare/differences.js'
import { countAt } from '../compare/alignment.js'
import { isHealthy } from '../compare/snapshot.js'
import { mentions } from '../compare/words.js'
import type { Player } from '../run/player.js'
import { fakesKind } from '../scenario/ignore.js'
import { failOn, problem } from '../scenario/problem.js'
import { expectState } from './expect.js'
import { apply, NotApplicable, remove, rest, script, type Given, type Known, type Script } from './script.js'
import { otherValues } from './values.js'

export function neighbourScripts(known: Known): Script[] {
  const { given, baseline } = known
  const [owner, ...others] = given.filter(({ role }) => role === 'owner')
  const written = baseline.writesByStep.flat().map(({ target }) => target)
  // Two that work on one object of the scenario would rightly be in each other's way.
  const sharesTarget = given.some(({ role, target }) => role === 'input' && written.includes(target))
  if (!owner || owner.isRequest || others.length > 0 || sharesTarget || !owner.schema.type) return []
  return [script({ fault: 'neighbour', target: owner.target }, (player) => visit(player, known, owner))]
}

async function visit(player: Player, known: Known, owner: Given): Promise<void> {
  const { baseline, given } = known
  const name = `${owner.address.name}-other`
  const inputs = given.filter((each) => each !== owner).map(({ address }) => address.name)
  const spec = withOtherTexts(owner.manifest.spec, owner.schema.properties?.spec ?? {}, inputs)
  const manifest = { ...owner.manifest, metadata: { ...owner.manifest.metadata, name }, spec }
  await player.playThrough(0)
  player.run.noteFault(`a second ${owner.kind.kind} comes, with other texts in its spec`)
  await apply(player, manifest)
  const both = await rest(player, known)
  await player.run.invariants.dropBroken()
  // A controller may allow only one, or the other texts may name nothing.
  if (!isHealthy(both, baseline.snapshotAfter(0))) throw new NotApplicable()
  const lost = baseline
    .unexplained(0, baseline.flatten(both))
    .filter(({ kind, path, wanted, found, actual }) =>
      path === undefined
        ? !actual
        : kind === fakesKind &&
          wanted !== undefined &&
          found === undefined &&
          countAt(actual, path, wanted) === 0,
    )
    .filter(({ expected, path }) => mentions(`${expected?.label} ${path}`, owner.address.name))
  failOn(lost.map((each) => problem('different-state', describeDifference(each))))
  player.run.note(`check: ${name} is deleted`)
  await remove(player, { ...owner, address: { ...owner.address, name } })
  await expectState(player, known, { before: both })
}

/** A text may name something that only one owner can have. A reference to an input stays. */
function withOtherTexts(value: unknown, schema: OpenApiSchema, inputs: readonly string[]): unknown {
  if (isList(value)) return value.map((item) => withOtherTexts(item, schema.items ?? {}, inputs))
  if (isFields(value))
    return Object.fromEntries(
      Object.entries(value).map(([name, inner]) => [
        name,
        withOtherTexts(inner, childNamed(schema, name) ?? {}, inputs),
      ]),
    )
  const isFree = typeof value === 'string' && !schema.enum && !inputs.includes(value)
  return isFree ? (otherValues(value, schema)[0] ?? value) : value
}
