// Kubernetes keeps no sign that a deletion was an orphaning one, except that the owner's dependents lose their
// references. So an owner of children by label gets one small dependent with a real reference. It is a
// ControllerRevision, which means nothing to other controllers, and which the usual roles of tenants cannot write.
import type { Address, KubeObject } from '../../../kube/kind.js'
import { ControllerRevision } from '../../../kube/kinds.js'
import { fitLabelValue, fitName } from '../../../workloads/names.js'
import { mayAdopt } from '../../children/lost-child.js'
import { referenceTo } from '../../children/with-owner.js'
import type { Watched } from '../../define/controller-types.js'
import type { ControllerConfig } from '../../define/define-controller.js'
import { groupKind, witnessLabel } from '../../ownership/marks.js'
import { applyIfChanged, asConflictIfReplaced, isUpToDate, onlyIfAbsent } from '../../write/apply.js'
import { deleteNamed } from '../../write/delete.js'
import { readLive } from '../../write/reads.js'
import type { ClientScope } from '../../write/scope.js'
import { write } from '../../write/write.js'

/** These two outlast the reference. */
const nameAnnotation = 'evenkeel.dev/witness-of'
const uidAnnotation = 'evenkeel.dev/witness-uid'

const homeOfClusterScoped = 'default'

const addressOf = ({ reconciled: { kind, address } }: ClientScope, controller: string): Address => ({
  namespace: address.namespace ?? homeOfClusterScoped,
  name: fitName(`${address.name}/${controller}/${groupKind(kind)}`),
})

/** Caches the witnesses, so that one which is deleted is made again, and a restart reads none. */
export const witnesses = ({ name, kind }: ControllerConfig): Watched => ({
  kind: ControllerRevision,
  selector: { [witnessLabel]: fitLabelValue(name) },
  namespace: kind.namespaced ? undefined : homeOfClusterScoped,
  // Without the permission, only the objects that need a witness should fail.
  optional: true,
  map: ({ metadata }) => metadata.annotations?.[nameAnnotation],
})

export function keepWitness(scope: ClientScope): Promise<void> {
  const { reconciled, identity } = scope
  const address = addressOf(scope, identity.name)
  const { apiVersion, kind, name, uid } = referenceTo(reconciled)
  const metadata = {
    ...address,
    labels: { [witnessLabel]: fitLabelValue(identity.name) },
    annotations: { [nameAnnotation]: name, [uidAnnotation]: uid },
    ownerReferences: [{ apiVersion, kind, name, uid }],
  }
  const manifest = { metadata, revision: 1, data: { witness: true } }
  return write(scope, { kind: ControllerRevision, address, operation: 'apply' }, async (attempt) => {
    const current = await attempt.read()
    const guard = current
      ? { uid: current.metadata.uid, resourceVersion: current.metadata.resourceVersion }
      : onlyIfAbsent
    const apply = { manifest, current, guard, options: { force: true } }
    // If an orphaning deletion has removed the reference, to put it back would erase the only sign of that.
    if (isUpToDate(attempt, apply) || (current && !(await mayAdopt(scope)))) return
    await applyIfChanged(attempt, apply).catch(asConflictIfReplaced)
  })
}

/** What a controller's witness says about the deletion of the owner that had this uid. */
export async function testimony(
  scope: ClientScope,
  controller: string,
  uid: string,
): Promise<'orphaned' | 'attached' | 'missing'> {
  const witness: KubeObject | undefined = await readLive(
    scope,
    ControllerRevision,
    addressOf(scope, controller),
  )
  if (witness?.metadata.annotations?.[uidAnnotation] !== uid) return 'missing'
  return witness.metadata.ownerReferences?.some((reference) => reference.uid === uid)
    ? 'attached'
    : 'orphaned'
}

/** The garbage collector leaves one that was orphaned. */
export async function removeWitness(scope: ClientScope, controller: string): Promise<void> {
  const target = { kind: ControllerRevision, address: addressOf(scope, controller) }
  await write(scope, target, (attempt) => deleteNamed(attempt, {}))
}
