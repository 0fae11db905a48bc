// Tells an old revision from a leak. Later edits push the one out, and leave the other where it is.
import { equal } from '../../../kube/json.js'
import { Secret } from '../../../kube/kinds.js'
import type { AnyManifest } from '../../manifests.js'
import { placeOf } from '../compare/alignment.js'
import { fieldNameOf, type Difference } from '../compare/differences.js'
import { flatten, type FlatState } from '../compare/flatten.js'
import type { Verdict } from '../compare/history.js'
import type { Snapshot } from '../compare/snapshot.js'
import { decoded, textOf } from '../compare/words.js'
import type { Player } from '../run/player.js'
import { changesOf, furtherEdits, withEdit } from './edits.js'
import { apply, NotApplicable, rest, type Known } from './script.js'

export interface Probe {
  kept: Difference[]
  /** The objects as they are now. */
  manifests: readonly AnyManifest[]
  /** The objects before the last edit. */
  others: readonly AnyManifest[]
  judge: (snapshot: Snapshot) => Verdict
}

// Kubernetes' own controllers keep ten revisions.
const mostEdits = 12
const mostFields = 4

/** Resolves to what stays, whatever is edited. If nothing takes its place, it was an oversight and stays as well. */
export async function outlivesLaterEdits(player: Player, known: Known, probe: Probe): Promise<Difference[]> {
  const { kept, judge } = probe
  if (kept.length === 0) return []
  let left = kept
  function look(snapshot: Snapshot): number {
    const state = flatten(snapshot, player.run.scenario.ignored)
    // Of an object's surplus fields, some may be those that every item has.
    const gone = left.filter((each) => !isIn(state, each)).map(({ key }) => key)
    left = left.filter(({ key }) => !gone.includes(key))
    return [...state.values()].reduce((size, { fields }) => size + fields.size, 0)
  }

  for (const { manifest, edited } of rowsOfEdits(known, probe).slice(0, mostFields)) {
    let size = look(await player.run.snapshot())
    try {
      for (const [index, each] of edited.entries()) {
        await apply(player, each)
        const before = size
        size = look(await rest(player, known))
        // With the edit back, an even number leaves a switch between two slots where it was.
        if (index % 2 === 0 && (left.length === 0 || size <= before)) break
      }
      await apply(player, manifest)
    } catch (error) {
      if (!(error instanceof NotApplicable)) throw error
      await apply(player, manifest).catch(() => {})
    }
    const snapshot = await rest(player, known)
    look(snapshot)
    if (left.length === kept.length) continue
    const { kept: next } = judge(snapshot)
    return kept.filter((each) => left.includes(each) || !next.some(({ kind }) => kind === each.kind))
  }
  return kept
}

/** For each field that has many values, its object with one after another. The field that was edited comes first. */
function rowsOfEdits(
  { given }: Known,
  { manifests, others }: Probe,
): { manifest: AnyManifest; edited: AnyManifest[] }[] {
  const isSame = (a: AnyManifest) => (b: AnyManifest) =>
    a.kind === b.kind && a.metadata.name === b.metadata.name
  const names = given.map(({ address }) => address.name)
  return given
    .filter(({ role, isRequest }) => role !== 'other' && !isRequest)
    .flatMap(({ manifest: first, schema, role }) => {
      const [manifest, other] = [manifests, others].map((all) => all.find(isSame(first)))
      if (!manifest) return []
      const asBefore = other ? changesOf(other, schema) : []
      return changesOf(manifest, schema)
        .filter(({ given: value }) => !names.includes(String(value)))
        .map((change) => ({
          manifest,
          edited: furtherEdits(change, mostEdits + 1).map((edit) => withEdit(manifest, edit)),
          rank: asBefore.some(
            ({ steps, given: value }) => equal(steps, change.steps) && value !== change.given,
          )
            ? 0
            : 1 + Number(role === 'input'),
        }))
    })
    .map((row) => ({
      ...row,
      edited: row.edited.filter((each) => !others.some((other) => equal(other, each))),
    }))
    .filter(({ edited }) => edited.length > 0)
    .sort((a, b) => a.rank - b.rank)
}

function isIn(state: FlatState, difference: Difference): boolean {
  const { kind, path, actual, found } = difference
  const flat = [...state.values()].find(({ label }) => label === actual?.label)
  if (!flat || path === undefined) return flat !== undefined
  const placeIn = (name: string): string => placeOf('', `.${name}`)
  const place = placeIn(fieldNameOf(difference))
  const text = (json: string | undefined): string =>
    kind === Secret.kind ? decoded(textOf(json)) : textOf(json)
  return [...flat.fields].some(([at, value]) => placeIn(at) === place && text(value).includes(text(found)))
}
