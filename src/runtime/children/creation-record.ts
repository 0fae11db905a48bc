import type { Address, Kind } from '../../kube/kind.js'
import type { ChildScope } from './scope.js'

/** A child's entry, such as `Job/migrate`, or with a fact `Job/migrate=Complete`. */
export function entryFor(
  { reconciled }: ChildScope,
  kind: Kind,
  { namespace, name }: Address,
  fact?: string,
): string {
  const path = namespace === reconciled.address.namespace ? name : `${namespace}/${name}`
  return `${kind.kind}/${path}${fact === undefined ? '' : `=${fact}`}`
}

export const entriesOf = ({ deps, reconciled }: ChildScope): string[] =>
  deps.status.createdOnce(reconciled.require())

export const wasCreatedOnce = (scope: ChildScope, kind: Kind, address: Address): boolean =>
  entriesOf(scope).includes(entryFor(scope, kind, address))

export async function addEntry(scope: ChildScope, entry: string): Promise<void> {
  if (entriesOf(scope).includes(entry)) return
  await scope.deps.status.editCreatedOnce(scope, (entries) => [...new Set([...entries, entry])])
}

export async function removeEntries(scope: ChildScope, matches: (entry: string) => boolean): Promise<void> {
  if (!entriesOf(scope).some(matches)) return
  await scope.deps.status.editCreatedOnce(scope, (entries) => entries.filter((entry) => !matches(entry)))
}
