import type { Client } from '../../kube/client-types.js'
import type { ServedKind } from '../../kube/discovery.js'
import { isOfKind, keyOf, resourceName, type Kind, type KubeObject } from '../../kube/kind.js'
import { ConfigMap, ReplicaSet, Secret } from '../../kube/kinds.js'
import type { Standing } from '../../resource/conditions.js'
import { ownerLabels } from '../../runtime/ownership/marks.js'
import { isRetained, keyAmong, ownerOf } from '../../runtime/ownership/record.js'
import { readinessOf } from '../../workloads/readiness.js'

/** One descendant of an object, in the order in which a tree is printed. */
export interface Descendant {
  object: KubeObject
  /** 0 for a child of the object itself. */
  depth: number
  /** There is none for a kind that has no state, or one that could not be read. */
  readiness?: Standing
}

export interface Family {
  descendants: Descendant[]
  /** How many more there are. */
  omitted: number
  /** Resources that could not be searched. */
  unreadable: string[]
}

const mostDescendants = 40

export async function findDescendants(
  client: Client,
  kinds: readonly ServedKind[],
  ownerKind: Kind,
  owner: KubeObject,
): Promise<Family> {
  const { namespace } = owner.metadata
  const unreadable = new Set<string>()
  const searchable = kinds.filter(({ verbs, plural }) => verbs.includes('watch') && plural !== 'events')
  const selector = ownerLabels(ownerKind, owner.metadata)
  const lists = searchable.flatMap((kind) => [
    kind.namespaced || !namespace
      ? client
          .list(kind, { namespace, metadataOnly: true })
          .catch(() => (unreadable.add(resourceName(kind)), []))
      : [],
    // A child that is owned by label may be anywhere. Most people may not list everywhere, so that is not reported.
    namespace ? client.list(kind, { selector, metadataOnly: true }).catch(() => []) : [],
  ])
  const found = await Promise.all(lists.map((list) => Promise.resolve(list)))
  const unvisited = new Map(found.flat().map((object) => [object.metadata.uid, object]))
  unvisited.delete(owner.metadata.uid)

  const isTiedByRecord = (object: KubeObject): boolean => {
    const found = ownerOf(object)
    return (
      found?.link !== 'reference' &&
      found?.link !== 'none' &&
      keyAmong(ownerKind, found) === keyOf(owner.metadata)
    )
  }
  const below = (parent: KubeObject, depth: number): Descendant[] => {
    const children = [...unvisited.values()].filter(
      (object) =>
        object.metadata.ownerReferences?.some(({ uid }) => uid === parent.metadata.uid) ||
        (parent === owner && isTiedByRecord(object)),
    )
    // Owner references can form a ring.
    for (const { metadata } of children) unvisited.delete(metadata.uid)
    return children.flatMap((object) => {
      const theirs = below(object, depth + 1)
      const isOldRevision = depth > 0 && isOfKind(ReplicaSet, object) && theirs.length === 0
      return isOldRevision ? [] : [{ object, depth }, ...theirs]
    })
  }
  const all = below(owner, 0)
  const descendants = await Promise.all(
    all
      .slice(0, mostDescendants)
      .map(async (each) => ({ ...each, readiness: await readinessFor(client, kinds, each.object) })),
  )
  return { descendants, omitted: all.length - descendants.length, unreadable: [...unreadable] }
}

async function readinessFor(
  client: Client,
  kinds: readonly Kind[],
  listed: KubeObject,
): Promise<Standing | undefined> {
  if ([Secret, ConfigMap].some((kind: Kind) => isOfKind(kind, listed))) return undefined
  const kind = kinds.find((each) => isOfKind(each, listed))
  const object = kind && (await client.get(kind, listed).catch(() => undefined))
  // Many custom kinds never get a status, and would look as if they were waiting for one.
  const readiness = object && 'status' in object ? readinessOf(object) : undefined
  return readiness?.reason === 'Exists' ? undefined : readiness
}

export function describeDescendant({ object, depth, readiness }: Descendant): string {
  const name = `${'  '.repeat(depth)}${object.kind} ${keyOf(object.metadata)}${isRetained(object) ? ' (retained)' : ''}`
  if (object.metadata.deletionTimestamp) return `${name} (being deleted)`
  if (!readiness) return name
  const { state, message } = readiness
  return `${name}  ${state}${state !== 'Ready' && message ? `: ${message}` : ''}`
}
