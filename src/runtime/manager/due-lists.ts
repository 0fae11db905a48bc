import type { Informer } from '../cache/informer.js'

/** The lists that an informer still owes, by namespace. Each leaves the map before it resolves. */
export type DueLists = ReadonlyMap<string, Promise<void>>

/** Lists again. One list of the whole cluster has the namespace `''`. */
export function listAgain(informer: Informer): DueLists {
  const due = new Map<string, Promise<void>>()
  for (const namespace of informer.scope.namespaces ?? [''])
    due.set(
      namespace,
      informer.catchUp({ namespace }).then(() => void due.delete(namespace)),
    )
  return due
}

export const owesEveryList = ({ scope }: Informer, due: DueLists): boolean =>
  due.size === new Set(scope.namespaces ?? ['']).size
