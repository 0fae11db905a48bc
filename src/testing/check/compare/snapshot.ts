import { keyOf, type Address, type KubeObject } from '../../../kube/kind.js'
import type { Pod } from '../../../kube/kinds.js'
import type { ObjectState } from '../../../runtime/manager/types.js'

export type ObjectStanding = Pick<ObjectState, 'kind' | 'namespace' | 'name' | 'standing' | 'busy'> &
  Partial<Pick<ObjectState, 'controller' | 'deleting'>>

/** A run at one moment. */
export interface Snapshot {
  namespace: string
  /** The objects that the scenario and the controller created and that still exist, oldest first. */
  objects: KubeObject[]
  /** Those of `objects` that must be gone after the deletion step. */
  mustBeDeleted: KubeObject[]
  /** Every object that the controller has created, including deleted ones. */
  createdByController: KubeObject[]
  /** By a child's label, the paths that the controller gave as `initial`. The empty path is the whole child. */
  initial: Record<string, string[]>
  fakes: unknown
  standings: ObjectStanding[]
  /** Each object and reason that has been Stalled so far, with the message. */
  failures: [subject: string, message: string][]
  /** How many objects Kubernetes is still working on. */
  unfinished: number
  /** The pods that have not ended, with those that Kubernetes has made. */
  pods: Pod[]
}

export const objectIn = ({ objects }: Snapshot, uid: string | undefined): KubeObject | undefined =>
  objects.find(({ metadata }) => metadata.uid === uid)

/** Whether each owner is Ready, or is not so in the other state either. */
export const isHealthy = ({ standings }: Snapshot, other: Snapshot): boolean =>
  standings.every(({ kind, name, standing }) => {
    const usual = other.standings.find((each) => each.kind === kind && each.name === name)?.standing
    return standing?.state === 'Ready' || standing?.state === usual?.state
  })

/** On a real server it takes the place of the finalizer in a Namespace's spec, so neither is compared. */
export const namespaceFinalizer = 'evenkeel.dev/check'

export const labelOf = (kind: string, { namespace, name }: Address, defaultNamespace: string): string =>
  `${kind} ${keyOf({ namespace: namespace === defaultNamespace ? undefined : namespace, name })}`

/** A copy as plain JSON, in which a Map is an object and a Set is a list. */
export const asJson = (value: unknown): unknown =>
  JSON.parse(
    JSON.stringify(value ?? null, (_, inner: unknown) => {
      if (inner instanceof Map) return Object.fromEntries(inner) as unknown
      return inner instanceof Set
        ? [...(inner as Set<unknown>)]
        : typeof inner === 'bigint'
          ? String(inner)
          : inner
    }),
  )

export const isBuiltIn = ({ apiVersion }: { apiVersion: string }): boolean =>
  /^(\w+\/|.*\.k8s\.io\/)?v\w+$/.test(apiVersion)
