import type { Address, Kind, KubeObject } from '../../kube/kind.js'
import { Job } from '../../kube/kinds.js'
import { trueCondition } from '../../workloads/standings.js'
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

/** Says that `runJob` deletes a Job in order to replace it. */
export const replacedEntry = (scope: ChildScope, { metadata }: KubeObject): string =>
  entryFor(scope, Job, metadata, 'Replaced')

/** A Job controller that is late counts the pod of a deleted Job as failed. After our own deletion, that is no result. */
export function failedOfReplacement(scope: ChildScope, job: Job): boolean {
  const { deletionTimestamp } = job.metadata
  const failedAt = trueCondition(job, 'Failed')?.lastTransitionTime
  if (!deletionTimestamp || !failedAt || failedAt < deletionTimestamp) return false
  return entriesOf(scope).includes(replacedEntry(scope, job))
}

export async function addEntry(scope: ChildScope, entry: string): Promise<void> {
  if (entriesOf(scope).includes(entry)) return
  await scope.deps.status.editCreatedOnce(scope, (entries) => [...new Set([...entries, entry])])
}

export async function removeEntries(scope: ChildScope, matches: (entry: string) => boolean): Promise<void> {
  if (!entriesOf(scope).some(matches)) return
  await scope.deps.status.editCreatedOnce(scope, (entries) => entries.filter((entry) => !matches(entry)))
}
