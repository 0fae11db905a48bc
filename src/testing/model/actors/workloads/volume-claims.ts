// The claims that a StatefulSet makes from its templates.
import { equal } from '../../../../kube/json.js'
import type { ManifestOf } from '../../../../kube/kind.js'
import { PersistentVolumeClaim, type Pod, type StatefulSet } from '../../../../kube/kinds.js'
import type { ActorContext } from '../context.js'
import { controlledBy } from './ownership.js'

export interface VolumeClaim {
  volume: string
  name: string
  manifest: ManifestOf<typeof PersistentVolumeClaim>
}

export const claimsFor = ({ metadata: { namespace }, spec }: StatefulSet, podName: string): VolumeClaim[] =>
  (spec?.volumeClaimTemplates ?? []).map((template) => {
    const { name: volume = '', labels, annotations, finalizers } = template.metadata ?? {}
    const name = `${volume}-${podName}`
    const metadata = {
      namespace,
      name,
      labels: { ...labels, ...spec?.selector.matchLabels },
      annotations,
      finalizers,
    }
    return { volume, name, manifest: { metadata, spec: template.spec } }
  })

/** Gives a pod's claims the owner with which the retention policy says they go: the set, the pod or none. */
export async function applyRetention(
  context: ActorContext,
  set: StatefulSet,
  pod: Pod,
  isSurplus: boolean,
): Promise<void> {
  const { whenDeleted, whenScaled } = set.spec?.persistentVolumeClaimRetentionPolicy ?? {}
  const owner = isSurplus && whenScaled === 'Delete' ? pod : whenDeleted === 'Delete' ? set : undefined
  for (const { name } of claimsFor(set, pod.metadata.name)) {
    const claim = context.get(PersistentVolumeClaim, { namespace: set.metadata.namespace, name })
    const references = claim?.metadata.ownerReferences ?? []
    const others = references.filter(({ uid }) => uid !== set.metadata.uid && uid !== pod.metadata.uid)
    const isAnothers = others.some(({ controller }) => controller)
    const ownerReferences = owner && !isAnothers ? [...others, controlledBy(owner)] : others
    if (claim && !equal(references, ownerReferences))
      await context.setMetadata(PersistentVolumeClaim, claim, { ownerReferences })
  }
}
