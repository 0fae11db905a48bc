// An admission may fill in or change an immutable field when a child is created. The server then refuses the very
// manifest that the child was made from. That is no change of ours, and must neither stall nor replace anything.
import { ApiError, hasReason } from '../../failure/api-error.js'
import { isDenialMessage } from '../../failure/classify-api-error.js'
import { classifyError } from '../../failure/classify.js'
import {
  clone,
  difference,
  equal,
  fieldOf,
  isFields,
  isList,
  own,
  valueAt,
  type Fields,
} from '../../kube/json.js'
import { isOfKind, type FieldSet, type KubeObject, type Manifest } from '../../kube/kind.js'
import { Service } from '../../kube/kinds.js'
import { OwnedItems } from '../managed-fields/owned-items.js'
import { ownedFields } from '../managed-fields/trim.js'
import { appliedAnnotation } from '../ownership/marks.js'
import { withSecretData } from '../write/apply.js'
import type { Attempt } from '../write/write.js'

/**
 * Whether an update may have been refused for changing an immutable field. Kubernetes words that in many ways, so
 * any invalid update counts. A policy may forbid a change for other reasons, so it counts only if it says so.
 */
export const mayBeImmutable = (error: unknown): boolean =>
  error instanceof ApiError &&
  !error.details?.causes?.some(({ field }) => field === 'metadata.uid') &&
  (isDenialMessage(error.message)
    ? /immutable|(cannot|can't|may not|must not) (be )?(change|update|modif)/i.test(error.message)
    : hasReason(error, 'Invalid'))

/**
 * Whether the server would turn `current` into `replacement` in one update. If so, no immutable field is in the way,
 * but one that another writer has set, or a default.
 */
export function canChangeInPlace(
  { scope: { dryRunClient, fieldManager }, kind, address }: Attempt,
  current: KubeObject,
  replacement: Manifest,
): Promise<boolean> {
  const contentOf = (object: Manifest): Fields =>
    clone({ ...object, apiVersion: undefined, kind: undefined, metadata: undefined, status: undefined })
  const { labels, annotations } = replacement.metadata
  const patch = {
    ...difference(contentOf(current), contentOf(withSecretData(kind, replacement))),
    metadata: { labels, annotations, resourceVersion: current.metadata.resourceVersion },
  }
  return dryRunClient.patch(kind, address, patch, { fieldManager }).then(
    () => true,
    (error: unknown) => {
      if (mayBeImmutable(error)) return false
      throw error
    },
  )
}

/** `desired` with the stored value in each field where that is what `desired` led to, if there is such a field. */
export async function asAdmitted(
  attempt: Attempt,
  current: KubeObject,
  desired: Fields,
): Promise<Fields | undefined> {
  const digest = valueAt(desired, ['metadata', 'annotations', appliedAnnotation])
  const isSameManifest = digest !== undefined && digest === current.metadata.annotations?.[appliedAnnotation]
  const admitted = isSameManifest ? current : await createUnderAnotherName(attempt, current, desired)
  const owned = ownedFields(current, attempt.scope.fieldManager)
  if (!admitted || !owned) return undefined
  const kept = withStoredValues(desired, current, admitted, owned)
  const fields = isFields(kept) ? { ...kept, metadata: desired.metadata } : desired
  return equal(fields, desired) ? undefined : fields
}

/** What the server would make of these fields today, if it can say. */
async function createUnderAnotherName(
  attempt: Attempt,
  current: KubeObject,
  desired: Fields,
): Promise<KubeObject | undefined> {
  const { namespace, name } = attempt.address
  const manifest = { ...desired, metadata: isFields(desired.metadata) ? desired.metadata : {} }
  // The server adds five characters, and the name must stay as short as its kind demands.
  const generateName = name.slice(0, Math.max(1, name.length - 5)).replace(/\.$/, '')
  return createAsDryRun(attempt, manifest, current, { namespace, generateName }).catch((error: unknown) => {
    if (classifyError(error) === 'Transient') throw error
    return undefined
  })
}

/** Only fields that we still own are looked at, since whoever changes a field takes it over. */
function withStoredValues(desired: unknown, stored: unknown, admitted: unknown, owned: FieldSet): unknown {
  const steps = Object.entries(owned).filter(([step]) => step !== '.')
  if (steps.length === 0)
    return stored !== undefined && !owned['.'] && equal(stored, admitted) ? stored : desired
  if (isList(desired)) {
    const items = OwnedItems.in(owned)
    const byItem = (list: unknown) =>
      new Map((isList(list) ? list : []).map((each) => [items.ofStored(each), each]))
    const [storedItems, admittedItems] = [byItem(stored), byItem(admitted)]
    return desired.map((wanted) => {
      const item = items.ofDesired(wanted)
      return item
        ? withStoredValues(wanted, storedItems.get(item), admittedItems.get(item), item.inner)
        : wanted
    })
  }
  if (!isFields(desired) || !isFields(stored) || !isFields(admitted)) return desired
  return Object.fromEntries(
    Object.entries(desired).map(([name, value]) => {
      const inner = owned[`f:${name}`]
      return [name, inner ? withStoredValues(value, own(stored, name), own(admitted, name), inner) : value]
    }),
  )
}

/** Has the server check and admit `manifest` as a new object beside `current`. It stores nothing. */
export function createAsDryRun(
  { scope: { dryRunClient, fieldManager }, kind }: Attempt,
  manifest: Manifest,
  current: KubeObject,
  naming: Pick<Manifest['metadata'], 'namespace' | 'name' | 'generateName'>,
): Promise<KubeObject> {
  const metadata = { ...manifest.metadata, ...naming, resourceVersion: undefined }
  return dryRunClient.create(kind, { ...withoutAllocations(manifest, current), metadata }, { fieldManager })
}

/** The server allocates a Service's ports and addresses before it validates, so those that are taken would hide an error. */
function withoutAllocations(manifest: Manifest, current: KubeObject): Manifest & { spec?: unknown } {
  const spec = fieldOf(manifest, 'spec')
  if (!isOfKind(Service, current) || !isFields(spec)) return manifest
  const { ports = [], healthCheckNodePort, clusterIPs = [] } = current.spec ?? {}
  const held = new Set<unknown>([
    ...ports.map(({ nodePort }) => nodePort),
    healthCheckNodePort,
    ...clusterIPs,
  ])
  held.delete('None')
  // On a Service of another type a node port is an error, which the dry run must still see.
  const hasNodePorts = spec.type === 'NodePort' || spec.type === 'LoadBalancer'
  const unlessHeld = (value: unknown, isValid: boolean): unknown =>
    isValid && held.has(value) ? undefined : value
  const clusterIP = unlessHeld(spec.clusterIP, spec.type !== 'ExternalName')
  return {
    ...manifest,
    spec: {
      ...spec,
      clusterIP,
      clusterIPs: clusterIP === spec.clusterIP ? spec.clusterIPs : undefined,
      healthCheckNodePort: unlessHeld(spec.healthCheckNodePort, spec.externalTrafficPolicy === 'Local'),
      ports: isList(spec.ports)
        ? spec.ports.map((port) =>
            isFields(port) ? { ...port, nodePort: unlessHeld(port.nodePort, hasNodePorts) } : port,
          )
        : spec.ports,
    },
  }
}
