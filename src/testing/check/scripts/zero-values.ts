// A controller that takes false or 0 for "not set" does so with every history, so no two runs show it.
import { isScalar } from './values.js'
import { labelOf, type Snapshot } from '../compare/snapshot.js'
import { problem } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'
import type { Edit } from './edits.js'
import type { Given, Known } from './script.js'

/** The fields of children and fakes that have the name and the value of a spec's field, and keep those when it is false or 0. */
export function droppedZeros(
  { baseline, given }: Known,
  owner: Given,
  edit: Edit,
  withZero: Snapshot,
): Problem[] {
  const usual = edit.given ?? edit.schema.default
  if (edit.steps[0] !== 'spec' || (edit.value !== false && edit.value !== 0) || !isScalar(usual)) return []
  const name = String(edit.steps.at(-1))
  const isGiven = (label: string) =>
    given.some(({ kind, address }) => labelOf(kind.kind, address, withZero.namespace) === label)
  const copiesIn = (snapshot: Snapshot) =>
    [...baseline.flatten(snapshot)].flatMap(([key, { label, fields }]) =>
      [...fields]
        .filter(([path]) => `.${path}`.endsWith(`.${name}`) && !isGiven(label))
        .map(([path, value]) => ({ key, label, path, value })),
    )
  const before = copiesIn(baseline.snapshotAfter(0)).filter(({ value }) => value === String(usual))
  const now = copiesIn(withZero).filter(({ key, path }) =>
    before.some((each) => each.key === key && each.path === path),
  )
  // Of several with that name, the others may be copies of other fields. One that has gone may be left out on purpose.
  if (now.length < before.length || now.some(({ value }) => value === String(edit.value))) return []
  return now.map(({ label, path, value }) =>
    problem(
      'different-state',
      `${label}: ${path} is ${value}, but ${owner.target} has ${String(edit.value)}`,
    ),
  )
}
