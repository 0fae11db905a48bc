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
  // The value has been honoured if anything else has followed it. A digest in an annotation follows any value.
  const isHonoured = baseline
    .unexplained(0, baseline.flatten(withZero))
    .some(
      ({ expected, actual, path = '' }) =>
        !isGiven((actual ?? expected)?.label ?? '') && !path.includes('annotations.'),
    )
  if (isHonoured) return []
  return [...baseline.flatten(withZero).values()]
    .filter(({ label }) => !isGiven(label))
    .flatMap(({ label, fields }) =>
      [...fields]
        .filter(([path, value]) => `.${path}`.endsWith(`.${name}`) && value === String(usual))
        .map(([path, value]) =>
          problem(
            'different-state',
            `${label}: ${path} is ${value}, but ${owner.target} has ${String(edit.value)}`,
          ),
        ),
    )
}
