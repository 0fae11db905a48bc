// How a workload finds what it controls.
import {
  controllerOf,
  type Address,
  type Kind,
  type KubeObject,
  type OwnerReference,
} from '../../../../kube/kind.js'
import { compileSelector, type CompiledSelector, type LabelSelector } from '../../../../kube/selector.js'
import type { ActorContext } from '../context.js'

export type Workload = KubeObject & { spec?: { selector?: LabelSelector } }

export const controlledBy = ({ apiVersion, kind, metadata: { name, uid } }: KubeObject): OwnerReference => ({
  apiVersion,
  kind,
  name,
  uid,
  controller: true,
  blockOwnerDeletion: true,
})

const selectors = new WeakMap<LabelSelector, CompiledSelector>()

function selects({ spec }: Workload, { metadata }: KubeObject): boolean {
  if (!spec?.selector) return false
  const compiled = selectors.get(spec.selector) ?? compileSelector(spec.selector)
  selectors.set(spec.selector, compiled)
  return compiled.matches(metadata.labels)
}

/** Queues a workload when it changes, or an object of these kinds that it controls or could adopt. */
export function watchWorkloads(
  context: ActorContext,
  kind: Kind<Workload>,
  childKinds: readonly Kind[],
  queue: { add(workload: Address): void },
): void {
  context.on(kind, ({ object }) => queue.add(object.metadata))
  for (const childKind of childKinds)
    context.on(childKind, ({ object, before, after }) => {
      const { namespace } = object.metadata
      for (const owner of [before && controllerOf(before), after && controllerOf(after)])
        if (owner?.kind === kind.kind) queue.add({ namespace, name: owner.name })
      if (!after || controllerOf(after)) return
      for (const workload of context.list(kind, namespace))
        if (selects(workload, after)) queue.add(workload.metadata)
    })
}

interface ClaimOptions<T> {
  /** A condition beside the selector. */
  fits?: (child: T) => boolean
  /** Goes on with the adoption, and off with the release. */
  finalizer?: string
}

/** What a workload controls, once it has adopted the orphans that it selects, and released what it no longer does. */
export async function claim<T extends KubeObject>(
  context: ActorContext,
  workload: Workload,
  kind: Kind<T>,
  { fits, finalizer }: ClaimOptions<T> = {},
): Promise<T[]> {
  const { uid, namespace, deletionTimestamp } = workload.metadata
  const isOurs = (child: T): boolean => controllerOf(child)?.uid === uid
  const isSelected = (child: T): boolean => selects(workload, child) && (fits?.(child) ?? true)
  let children = context.list(kind, namespace)
  for (const child of deletionTimestamp ? [] : children) {
    const adopts = !controllerOf(child) && !child.metadata.deletionTimestamp && isSelected(child)
    if (!adopts && !(isOurs(child) && !isSelected(child))) continue
    const ownerReferences = (child.metadata.ownerReferences ?? []).filter((owner) => owner.uid !== uid)
    const finalizers = (child.metadata.finalizers ?? []).filter((each) => each !== finalizer)
    if (adopts) ownerReferences.push(controlledBy(workload))
    if (adopts && finalizer) finalizers.push(finalizer)
    await context.setMetadata(kind, child, {
      ownerReferences,
      finalizers: finalizer ? finalizers : undefined,
    })
    children = context.list(kind, namespace)
  }
  return children.filter((child) => isOurs(child) && isSelected(child))
}
