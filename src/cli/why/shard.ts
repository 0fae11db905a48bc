import type { Client } from '../../kube/client-types.js'
import { keyOf, parseKey, resourceName, type Kind, type KubeObject } from '../../kube/kind.js'
import { Lease } from '../../kube/kinds.js'
import {
  isHolderOfShards,
  namespacesAnnotation,
  resourcesAnnotation,
  shardedLabel,
  shardLeaseName,
  shardOf,
} from '../../runtime/leader/shard-names.js'

/** The shard that an object is in. `lease` is missing until a replica has taken it. */
export interface ObjectShard {
  leaseKey: string
  lease?: Lease
}

/** One for each sharded manager of the object's kind. There are none for someone who may not list Leases. */
export async function findShards(client: Client, kind: Kind, object: KubeObject): Promise<ObjectShard[]> {
  const mainLeases = await client.list(Lease, { selector: shardedLabel }).catch(() => [])
  const keys = mainLeases
    // The label outlives the shards, so a plain leader's Lease may have it.
    .filter(({ spec }) => !spec?.holderIdentity || isHolderOfShards(spec.holderIdentity))
    .filter(({ metadata }) => covers(metadata.annotations?.[namespacesAnnotation], object))
    .flatMap(({ metadata: { namespace, name, annotations } }) =>
      (annotations?.[resourcesAnnotation] ?? '').split('\n').flatMap((line) => {
        const [resource, shards] = line.split(' ')
        if (resource !== resourceName(kind)) return []
        return keyOf({
          namespace,
          name: shardLeaseName(name, shardOf(keyOf(object.metadata), Number(shards))),
        })
      }),
    )
  return Promise.all(
    [...new Set(keys)].map(async (leaseKey) => ({
      leaseKey,
      lease: await client.get(Lease, parseKey(leaseKey)).catch(() => undefined),
    })),
  )
}

const covers = (namespaces: string | undefined, { metadata: { namespace } }: KubeObject): boolean =>
  !namespaces || !namespace || namespaces.split(',').includes(namespace)

export function describeShard({ leaseKey, lease }: ObjectShard, when: (time: string) => string): string {
  const { holderIdentity, renewTime } = lease?.spec ?? {}
  return holderIdentity && renewTime
    ? `Lease ${leaseKey}, which ${holderIdentity} last renewed ${when(renewTime)}`
    : `Lease ${leaseKey}, which no replica holds`
}
