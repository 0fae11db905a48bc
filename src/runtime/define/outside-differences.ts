import { clone, equal, isFields, own } from '../../kube/json.js'

/** The default of `matches`. It names the fields, and never their values, which may be secret. It is empty if none differs. */
export function differingFields(desired: unknown, observed: unknown): string {
  const [wanted, seen] = [clone(desired), clone(observed)]
  if (!isFields(wanted) || !isFields(seen)) return equal(wanted, seen) ? '' : 'state'
  return Object.keys(wanted)
    .filter((name) => !equal(wanted[name], own(seen, name)))
    .join(', ')
}
