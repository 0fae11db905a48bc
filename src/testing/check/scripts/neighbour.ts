// A second owner comes and goes, and must take nothing of the first one's with it.
import { equal, fieldOf, isFields, isList } from '../../../kube/json.js'
import type { KubeObject } from '../../../kube/kind.js'
import { Namespace } from '../../../kube/kinds.js'
import { childNamed, type OpenApiSchema } from '../../../resource/open-api.js'
import type { AnyManifest } from '../../manifests.js'
import { describeDifference } from '../compare/differences.js'
import { countAt } from '../compare/alignment.js'
import { isHealthy, labelOf, type Snapshot } from '../compare/snapshot.js'
import { mentions } from '../compare/words.js'
import type { Player } from '../run/player.js'
import { fakesKind } from '../scenario/ignore.js'
import { failOn, problem } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'
import { changesOf, isOfChoice, withEdit } from './edits.js'
import { expectState } from './expect.js'
import { apply, manifestsOf, remove, rest, script, type Given, type Known, type Script } from './script.js'
import { otherValues } from './values.js'

/** A second owner, and the objects that it needs. */
interface Neighbour {
  what: string
  manifest: AnyManifest
  needs?: AnyManifest[]
  /** It may have another deletion policy. */
  mayKeep?: boolean
}

export function neighbourScripts(known: Known): Script[] {
  const { given, baseline } = known
  const owners = given.filter(({ role }) => role === 'owner')
  // Two that set one field of an input would rightly be in each other's way. They can share its finalizers.
  const isRewritten = ({ uid }: Given): boolean => {
    const [before, after] = [
      known.run.applied.map(({ object }) => object),
      baseline.snapshotAfter(0).objects,
    ].map((all) => all.find(({ metadata }) => metadata.uid === uid))
    return !equal(fieldOf(before ?? {}, 'spec'), fieldOf(after ?? {}, 'spec'))
  }
  if (given.some((each) => each.role === 'input' && isRewritten(each))) return []
  const isLocal = given.every(({ kind, address }) => kind.namespaced && !address.namespace)
  return owners
    .filter(
      (owner) =>
        !owner.isRequest &&
        owner.schema.type &&
        owners.every((other) => other === owner || other.kind !== owner.kind),
    )
    .flatMap((owner) =>
      [beside, alike, ...(isLocal && known.run.scenario.exec === undefined ? [elsewhere] : [])].map(
        (neighbourOf, at) =>
          script({ fault: 'neighbour', target: owner.target, nth: at + 1 }, (player) =>
            visit(player, known, owner, neighbourOf(owner, known, `${player.run.scope.namespace}-other`)),
          ),
      ),
    )
}

const renamed = ({ manifest, address }: Given): AnyManifest => ({
  ...manifest,
  metadata: { ...manifest.metadata, name: `${address.name}-other` },
})

function otherSpec(owner: Given, { given }: Known): unknown {
  const inputs = given.filter((each) => each !== owner).map(({ address }) => address.name)
  return withOtherTexts(owner.manifest.spec, owner.schema.properties?.spec ?? {}, inputs)
}

const beside = (owner: Given, known: Known): Neighbour => ({
  what: 'with other texts in its spec',
  manifest: { ...renamed(owner), spec: otherSpec(owner, known) },
})

const alike = (owner: Given): Neighbour => ({
  what: 'with the same texts in its spec, and other settings',
  mayKeep: true,
  manifest: changesOf(owner.manifest, owner.schema)
    .filter((change) => typeof change.given !== 'string' || isOfChoice(change))
    .reduce(withEdit, renamed(owner)),
})

function elsewhere(owner: Given, known: Known, namespace: string): Neighbour {
  const moved = (manifest: AnyManifest): AnyManifest => ({
    ...manifest,
    metadata: { ...manifest.metadata, namespace },
  })
  return {
    what: 'with the same name, in another namespace',
    manifest: moved({ ...owner.manifest, spec: otherSpec(owner, known) }),
    needs: [
      { apiVersion: Namespace.apiVersion, kind: Namespace.kind, metadata: { name: namespace } },
      ...manifestsOf(known.given.filter(({ role }) => role === 'input')).map(moved),
    ],
  }
}

async function visit(
  player: Player,
  known: Known,
  owner: Given,
  { what, manifest, needs = [], mayKeep }: Neighbour,
): Promise<void> {
  const { baseline } = known
  const { run } = player
  const { name = '', namespace } = manifest.metadata
  await player.playThrough(0)
  // The invariants count on the scenario's own owners.
  run.invariants.isSuspended = true
  run.noteFault(`a second ${owner.kind.kind} comes, ${what}`)
  for (const each of [...needs, manifest]) await apply(player, each)
  // A controller watches the namespaces that the run had at its start.
  if (needs.length > 0) run.crash()
  const both = await rest(player, known)
  // A controller may allow only one, and then the second must take nothing with it either.
  if (isHealthy(both, baseline.snapshotAfter(0))) failOn(lostIn(both, known, owner))
  if (needs.length > 0 && clashesIn(baseline.snapshotAfter(0)).length === 0) failOn(clashesIn(both))
  run.note(`check: the second ${owner.kind.kind} is deleted`)
  await remove(player, { ...owner, address: { name, namespace } })
  const isForeign = ({ metadata }: KubeObject): boolean =>
    needs.length > 0 && [metadata.namespace, metadata.name].includes(namespace)
  await expectState(player, known, { before: both, isForeign, mayKeep })
}

/** A namespace may be meant to have only one, but two namespaces do not choose their names together. */
const clashesIn = ({ standings, namespace }: Snapshot): Problem[] =>
  standings.flatMap(({ kind, standing, ...address }) =>
    standing?.reason === 'NotOwned'
      ? problem('false-failure', `${labelOf(kind, address, namespace)}: ${standing.message}`)
      : [],
  )

const lostIn = (both: Snapshot, { baseline }: Known, owner: Given): Problem[] =>
  baseline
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
    .map((each) => problem('different-state', describeDifference(each)))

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
