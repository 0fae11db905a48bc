// The labels, annotations and finalizers that the runtime stores on children and owners. Stored objects have these
// names, so none may change.
import { keyOf, type Address, type Kind, type KubeObject } from '../../kube/kind.js'
import { fitLabelValue } from '../../workloads/names.js'

/** Holds the record of a child's owner. Only `ownerOf` reads it. */
export const recordAnnotation = 'evenkeel.dev/owner-record'

/** Shows people the owner of a retained or label-owned child. Up to release 0.2.0 it was the only record. */
export const ownerAnnotation = 'evenkeel.dev/owner'

/** Shows people that a child is retained. */
export const retainAnnotation = 'evenkeel.dev/retain'

/** Named the owner of a Job of `runJob` in release 0.2.0. */
export const jobOwnerAnnotation = 'evenkeel.dev/run-for'

/** A digest of what was last applied to a child whose immutable fields an admission may have filled in, or of a Job of `runJob`. */
export const appliedAnnotation = 'evenkeel.dev/applied'

/** Starts the name of the annotation that says which object holds a `{ owner: false }` target. */
export const appliedByPrefix = 'applied-by.evenkeel.dev/'

/** Starts the name of an owner's annotation that holds a child's values while `recreate` replaces that child. */
export const replacingPrefix = 'replacing.evenkeel.dev/'

/** On an owner that has no status of ours, it holds the owner's uid and then each entry of `createdOnce`, with spaces between. */
export const createdOnceAnnotation = 'evenkeel.dev/created-once'

/** Starts the name of an owner's annotation which says that it has had a child that cannot be made again. */
export const retainedPrefix = 'retained.evenkeel.dev/'

/** On an owner, it names such a child that is missing and may get new values. The runtime removes it once it has. */
export const afreshAnnotation = 'evenkeel.dev/start-afresh'

/** Starts the name of an owner's annotation which says that the runtime added a finalizer that has `when`. */
export const addedFinalizerPrefix = 'finalizer.evenkeel.dev/'

/** On an owner, it leads back to the resources that the owner has outside the cluster. */
export const outsideAnnotation = 'evenkeel.dev/outside'

/** Holds an owner until those are gone. */
export const outsideFinalizer = 'evenkeel.dev/outside'

/** On an owner, it names those that are to be left as they are, with commas between. The runtime then removes it. */
export const forgetAnnotation = 'evenkeel.dev/forget'

/** Keeps a child of `createOnce` from vanishing before its owner has recorded it. */
export const unrecordedFinalizer = 'evenkeel.dev/unrecorded'

export const isUnrecorded = ({ metadata }: KubeObject): boolean =>
  metadata.finalizers?.includes(unrecordedFinalizer) ?? false

/** Names the controller on the dependent that shows whether an owner's deletion was an orphaning one. */
export const witnessLabel = 'evenkeel.dev/witness-for'

/** Holds an owner until this controller has seen to the children that it owns by label. */
export const childrenFinalizer = (controller: string): string => childrenFinalizerPrefix + controller

export const childrenFinalizerPrefix = 'children.evenkeel.dev/'

/** Such as `WebApp.example.com`, or `Namespace`. */
export const groupKind = ({ kind, group }: Pick<Kind, 'kind' | 'group'>): string =>
  group ? `${kind}.${group}` : kind

/** Such as `WebApp.example.com/shop/web`. */
export const ownerMark = (kind: Kind, owner: Address): string => `${groupKind(kind)}/${keyOf(owner)}`

/** These let people select an owner's children. */
export const ownerLabels = (kind: Kind, { namespace, name }: Address): Record<string, string> => ({
  'evenkeel.dev/owner-kind': kind.kind,
  ...(namespace && { 'evenkeel.dev/owner-namespace': namespace }),
  'evenkeel.dev/owner-name': fitLabelValue(name),
})
