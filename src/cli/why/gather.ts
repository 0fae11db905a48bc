import { hasReason } from '../../failure/api-error.js'
import { HttpClient } from '../../kube/client.js'
import { servedKinds, type ServedKind } from '../../kube/discovery.js'
import { parseKey, resourceName, type KubeObject } from '../../kube/kind.js'
import { Event, ResourceQuota } from '../../kube/kinds.js'
import { findClusterConfig, type AccessOptions } from '../../kube/auth/kubeconfig.js'
import { UsageError } from '../../base/usage-error.js'
import { createLogger } from '../../observe/logger.js'
import { poolOf, standingOf } from '../../resource/conditions.js'
import { statusOf } from '../../runtime/managed-fields/owned-status.js'
import { findDescendants, type Descendant } from './children.js'
import { findShards, type ObjectShard } from './shard.js'

/** What the API server knows about one object. */
export interface ObjectFacts {
  object: KubeObject
  descendants: Descendant[]
  /** How many more descendants there are. */
  omitted: number
  events: Event[]
  /** The quota that it is parked on. */
  quota?: ResourceQuota
  shards: ObjectShard[]
  /** Resources that could not be searched. */
  unreadable: string[]
}

/** Gathers the facts about an object, whose kind is named as for kubectl. */
export async function gatherFacts(
  kindName: string,
  name: string,
  options: AccessOptions & { namespace?: string },
): Promise<ObjectFacts> {
  // The search for children lists deprecated kinds too, and the warnings about those concern nobody.
  const log = createLogger({ level: 'error' })
  const client = new HttpClient(findClusterConfig(options), {
    namespace: options.namespace,
    timeout: '15s',
    log,
  })
  try {
    const kinds = await servedKinds(client)
    const kind = kindNamed(kindName, kinds)
    const object = await client.get(kind, name)
    if (!object) {
      const place = kind.namespaced
        ? ` in namespace ${client.namespace}. Check the name, or pass --namespace`
        : '. Check the name'
      throw new UsageError(`There is no ${kind.kind} ${name}${place}.`)
    }
    const { namespace, uid } = object.metadata
    const { unreadable, ...family } = await findDescendants(client, kinds, kind, object)
    const events = await client
      .list(Event, { namespace, fieldSelector: `regarding.uid=${uid}` })
      .catch(() => (unreadable.push('events'), []))
    const [quota, shards] = await Promise.all([quotaOf(client, object), findShards(client, kind, object)])
    return { object, ...family, events, quota, shards, unreadable: unreadable.sort() }
  } catch (error) {
    if (!hasReason(error, 'Forbidden')) throw error
    throw new UsageError(`${error.message}. Ask for permission to get it, or use another --context.`)
  } finally {
    await client.close()
  }
}

function kindNamed(text: string, kinds: ServedKind[]): ServedKind {
  const matches = kinds.filter(({ kind, plural, shortNames, group, version }) =>
    [kind.toLowerCase(), plural, ...shortNames].some((word) =>
      [word, `${word}.${group}`, `${word}.${version}.${group}`].includes(text.toLowerCase()),
    ),
  )
  const [first, second] = matches
  if (!first)
    throw new UsageError(
      `The cluster has no kind "${text}". "kubectl api-resources" lists those that it has.`,
    )
  if (!second || first.group === '') return first
  throw new UsageError(
    `Several kinds are called "${text}". Write one of: ${matches.map(resourceName).join(', ')}.`,
  )
}

async function quotaOf(client: HttpClient, object: KubeObject): Promise<ResourceQuota | undefined> {
  const standing = standingOf({ metadata: object.metadata, status: statusOf(object) })
  const pool = parseKey(poolOf(standing) ?? '')
  // A pool need not be a quota, so a failure to read it is not reported.
  return pool.namespace ? client.get(ResourceQuota, pool).catch(() => undefined) : undefined
}
