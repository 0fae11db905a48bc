import { fieldOf, isFields, isList, put, type Fields } from '../../kube/json.js'
import type { KubeObject } from '../../kube/kind.js'
import type { RuntimeStatus } from '../../resource/conditions.js'
import { ownedFields } from './trim.js'

export type Status = Fields & RuntimeStatus

/** A CRD that is not ours may admit anything, so the lists of the runtime lose whatever does not fit their types. */
export function statusOf(object: KubeObject): Status {
  const status = fieldOf(object, 'status')
  if (!isFields(status)) return {}
  const conditions = fitting(status.conditions, isCondition)
  const createdOnce = fitting(status.createdOnce, isText)
  const fits = conditions === status.conditions && createdOnce === status.createdOnce
  const fields: Fields = fits ? status : { ...status, conditions, createdOnce }
  return fields
}

const isText = (value: unknown): boolean => typeof value === 'string'

const isCondition = (value: unknown): boolean =>
  isFields(value) && isText(value.type) && isText(value.reason ?? '') && isText(value.message ?? '')

function fitting(list: unknown, fits: (item: unknown) => boolean): unknown {
  if (!isList(list)) return undefined
  return list.every(fits) ? list : list.filter(fits)
}

/** The part of the status that a field manager owns. The rest belongs to other writers, and an apply must leave it alone. */
export function ownedStatus(object: KubeObject, manager: string): Status {
  const owned = ownedFields(object, manager, 'status')?.['f:status']
  if (!owned) return {}
  const stored = statusOf(object)
  const status: Status = {}
  for (const name of Object.keys(stored)) if (owned[`f:${name}`]) put(status, name, stored[name])
  status.conditions &&= status.conditions.filter(
    ({ type }) => owned['f:conditions']?.[`k:${JSON.stringify({ type })}`],
  )
  return status
}
