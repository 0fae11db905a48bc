import { crc32 } from 'node:zlib'

// Replicas of different releases work side by side during an upgrade, so nothing in this file may change.

/** The shard of the object with this key, from 0. */
export const shardOf = (key: string, shards: number): number => (shards === 1 ? 0 : crc32(key) % shards)

export const shardLeaseName = (lease: string, shard: number): string =>
  `${lease.slice(0, 244).replace(/\.$/, '')}-shard-${shard}`

/** A controller, as far as replicas must agree on it. */
export interface ShardedController {
  name: string
  /** Such as `greetings.example.com`. */
  resource: string
  /** Whether its objects are split. If not, they are all in the first shard. */
  sharded: boolean
}

/** What the replicas split among them. */
export interface ShardedWork {
  controllers: readonly ShardedController[]
  namespaces: readonly string[]
}

/** The holder of the main Lease. To a replica that would split the objects in another way, that is someone else. */
export function holderOfShards(shards: number, controllers: readonly ShardedController[]): string {
  const unsplit = controllers.filter(({ sharded }) => !sharded).map(({ name }) => name)
  return `evenkeel-${shards}-shards${unsplit.length > 0 ? `-${crc32(unsplit.sort().join()).toString(16)}` : ''}`
}

export const isHolderOfShards = (holder = ''): boolean => /^evenkeel-\d+-shards(-[\da-f]+)?$/.test(holder)

/** Lets `evenkeel why` find the main Lease. */
export const shardedLabel = 'evenkeel.dev/sharded'

/** One line for each member, oldest first: the time of its last renewal, and its identity. */
export const membersAnnotation = 'evenkeel.dev/members'

/** Comes before the identity of a member that takes no share. A release that does not know it waits for that member to go. */
export const standbyMark = 'standby'

/** The namespaces that the replicas watch, with commas between them. It is empty for all. */
export const namespacesAnnotation = 'evenkeel.dev/namespaces'

/** One line for each controller: its resource, and the number of shards that its objects are split into. */
export const resourcesAnnotation = 'evenkeel.dev/resources'

/** Lets `evenkeel dev` find a deployed copy of a controller. It has each one's `controllerId`, with commas between them. */
export const controllersAnnotation = 'evenkeel.dev/controllers'

export const controllerId = ({ resource, name }: Omit<ShardedController, 'sharded'>): string =>
  `${resource}/${name}`

/** The annotations through which a Lease says what its holder works on. */
export const describeWork = (
  { controllers, namespaces }: ShardedWork,
  shards: number,
): Record<string, string> => ({
  [resourcesAnnotation]: controllers
    .map(({ resource, sharded }) => `${resource} ${sharded ? shards : 1}`)
    .join('\n'),
  [controllersAnnotation]: controllers.map(controllerId).join(),
  [namespacesAnnotation]: namespaces.join(),
})
