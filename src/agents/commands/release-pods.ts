import { createClient, type AccessOptions, type Client } from '../../index.js'
import { Pod } from '../../kube/kinds.js'
import { systemClock } from '../../observe/index.js'
import { childSelector, podFinalizer } from '../decide/names.js'
import { isLive } from '../decide/pod-result.js'

export interface ReleaseFlags extends AccessOptions {
  watchNamespace?: string[]
}

/** A controller that is up reads a result within seconds, and one that is only being moved is back within this. */
const longestHoldMs = 5 * 60_000

export async function releasePods({ watchNamespace, ...access }: ReleaseFlags): Promise<void> {
  const client = createClient(access)
  try {
    for (const namespace of watchNamespace ?? [undefined])
      for (const { metadata } of await releaseOverduePods(client, namespace, systemClock.now()))
        console.log(`Released pod ${metadata.namespace}/${metadata.name}`)
  } finally {
    await client.close()
  }
}

/** Only a finalizer's owner ever removes it, so without this a drain would wait for as long as the controller is down. */
export async function releaseOverduePods(
  client: Client,
  namespace: string | undefined,
  now: number,
): Promise<Pod[]> {
  const overdue = (await client.list(Pod, { namespace, selector: childSelector })).filter((pod) => {
    const { finalizers = [], deletionTimestamp = '' } = pod.metadata
    return (
      finalizers.includes(podFinalizer) &&
      !isLive(pod) &&
      Date.parse(deletionTimestamp) + longestHoldMs <= now
    )
  })
  for (const pod of overdue) {
    const { finalizers = [], resourceVersion } = pod.metadata
    await client.patch(Pod, pod, {
      metadata: { resourceVersion, finalizers: finalizers.filter((name) => name !== podFinalizer) },
    })
  }
  return overdue
}
