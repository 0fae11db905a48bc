import { UsageError } from '../../base/usage-error.js'
import { hasReason } from '../../failure/api-error.js'
import { createClient } from '../../kube/client.js'
import { keyOf, resourceName } from '../../kube/kind.js'
import { Lease } from '../../kube/kinds.js'
import { controllersIn, type Definition } from '../../runtime/define/definitions.js'
import { isHeld } from '../../runtime/leader/earlier-lease.js'
import { defaultProgramName } from '../../runtime/leader/lease-name.js'
import {
  controllerId,
  controllersAnnotation,
  namespacesAnnotation,
} from '../../runtime/leader/shard-names.js'

/** `dev` cannot know the name of a deployed copy's Lease, and so cannot take it. It keeps away instead. */
export async function refuseDeployedCopy(
  kubeconfig: string,
  definitions: readonly Definition[],
  namespaces: readonly string[] = [],
): Promise<void> {
  const overlaps = ({ metadata: { name, annotations = {} } }: Lease): boolean => {
    const { [controllersAnnotation]: theirs, [namespacesAnnotation]: watched } = annotations
    // Release 0.2.0 did not name its controllers.
    if (theirs === undefined) return name === defaultProgramName(definitions)
    const sharesNamespace =
      !watched || namespaces.length === 0 || watched.split(',').some((each) => namespaces.includes(each))
    return controllersIn(definitions).some(
      ({ name, kind }) =>
        theirs.split(',').includes(controllerId({ name, resource: resourceName(kind) })) &&
        (sharesNamespace || !kind.namespaced),
    )
  }
  const held = (await visibleLeases(kubeconfig)).find((lease) => isHeld(lease, Date.now()) && overlaps(lease))
  if (held) {
    throw new UsageError(
      `${held.spec?.holderIdentity} runs this controller already, and holds the Lease ${keyOf(held.metadata)}. Scale it to 0, or give --watch-namespace a namespace that it does not watch.`,
    )
  }
}

async function visibleLeases(kubeconfig: string): Promise<Lease[]> {
  const client = createClient({ kubeconfig })
  const list = (namespace?: string): Promise<Lease[] | undefined> =>
    client.list(Lease, { namespace }).catch((error: unknown) => {
      if (hasReason(error, 'Forbidden')) return undefined
      throw error
    })
  try {
    return (await list()) ?? (await list(client.namespace)) ?? []
  } finally {
    await client.close()
  }
}
