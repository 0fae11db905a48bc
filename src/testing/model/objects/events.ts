import type { Fields } from '../../../kube/json.js'
import { decoded } from './change.js'
import { builtInTypes } from './resource-types.js'
import type { Stored } from './types.js'

/** The fields of a core Event that `events.k8s.io` names otherwise. */
const renamed = Object.entries({
  involvedObject: 'regarding',
  message: 'note',
  reportingComponent: 'reportingController',
  source: 'deprecatedSource',
  count: 'deprecatedCount',
  firstTimestamp: 'deprecatedFirstTimestamp',
  lastTimestamp: 'deprecatedLastTimestamp',
})
const otherNames = new Map(
  renamed.flatMap(([core, other]) => [[core, other] as const, [other, core] as const]),
)
const types = builtInTypes.filter(({ kind }) => kind === 'Event')

/** An Event as `v1` or as `events.k8s.io/v1`, which are two views of the same objects. */
export function convertEvent(event: Stored, apiVersion: string): Stored {
  const type = types.find((each) => each.apiVersion === apiVersion)
  if (!type || event.apiVersion === apiVersion) return event
  const fields: Fields = {}
  for (const name in event) fields[otherNames.get(name) ?? name] = event[name]
  return decoded(type, fields)
}
