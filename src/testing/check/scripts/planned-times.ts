// Times are blanked out when runs are compared, but one that a status plans ahead must follow the spec.
import { fieldOf, valueAt } from '../../../kube/json.js'
import { leavesOf } from '../compare/set-fields.js'
import { labelOf, type Snapshot } from '../compare/snapshot.js'
import { hasTime } from '../compare/words.js'
import type { Run } from '../run/run.js'
import { problem } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'

const leastMs = 60_000

/** The times to come that an edit has left as they were, although a new object would plan others. */
export function unmovedTimes(run: Run, before: Snapshot, fresh: Snapshot, now: Snapshot): Problem[] {
  // Only simulations start at the same moment.
  if (!run.environment.simulate) return []
  return now.objects.flatMap((object) => {
    const { kind, metadata } = object
    const label = labelOf(kind, metadata, now.namespace)
    const statusIn = ({ objects, namespace }: Snapshot): unknown =>
      fieldOf(objects.find((each) => labelOf(each.kind, each.metadata, namespace) === label) ?? {}, 'status')
    return leavesOf(statusIn(now)).flatMap(([steps, time]) => {
      const path = ['status', ...steps].join('.')
      if (typeof time !== 'string' || !hasTime(time) || run.scenario.ignored(kind, path)) return []
      const isUnmoved =
        valueAt(statusIn(before), steps) === time && Date.parse(time) > +run.environment.clock.now()
      const wanted = String(valueAt(statusIn(fresh), steps))
      return isUnmoved && Math.abs(Date.parse(time) - Date.parse(wanted)) > leastMs
        ? problem('different-state', `${label}: ${path} is still ${time}, and ${wanted} without that history`)
        : []
    })
  })
}
