// What a wait reads from the server about a workload. Each read is left out if RBAC forbids it.
import { hasReason } from '../../failure/api-error.js'
import type { ListOptions } from '../../kube/client-types.js'
import { controllerOf, keyOf, type Kind, type KubeObject } from '../../kube/kind.js'
import { DaemonSet, Deployment, Job, Pod, ReplicaSet, StatefulSet } from '../../kube/kinds.js'
import type { Revision } from '../../workloads/causes.js'
import { countOldPods, isPodOf, type PodOwner } from '../../workloads/pod-owners.js'
import { isDeclared } from '../rbac/permissions.js'
import type { Slot } from '../state/key-states.js'
import type { ChildScope } from './scope.js'

/** The pods that a workload has at this moment. */
export async function readPods(scope: ChildScope, workload: PodOwner): Promise<Pod[] | undefined> {
  return (await listSelected(scope, Pod, workload))?.filter((pod) => isPodOf(workload, pod))
}

/** For each workload, the generation at which it was seen to have no old pod. */
const drained: Slot<Map<string, string>> = {}

/** Counts the old pods that a workload's status does not show. Once there are none, it reads no more for this generation. */
export async function readOldPods(scope: ChildScope, workload: PodOwner): Promise<number> {
  const { states, reconciled } = scope
  const [id, generation] = [idOf(workload), generationOf(workload)]
  if (states.get(reconciled.key, drained)?.get(id) === generation) return 0
  const pods = await readPods(scope, workload)
  const old = pods ? countOldPods(workload, pods) : 0
  if (old === 0) states.ensure(reconciled.key, drained, () => new Map()).set(id, generation)
  return old
}

const revisions: Slot<Map<string, { version: string; revision: Revision }>> = {}

const revisionAnnotation = 'deployment.kubernetes.io/revision'

/** It reads once for each spec. */
export async function readRevision(scope: ChildScope, workload: PodOwner): Promise<Revision> {
  const { name, uid, generation, annotations } = workload.metadata
  const isDeployment = workload.kind === Deployment.kind
  if (!isDeployment && (generation === 1 || workload.kind === Job.kind)) return { maker: { name, uid } }
  const known = scope.states.ensure(scope.reconciled.key, revisions, () => new Map())
  const version = `${generationOf(workload)} ${annotations?.[revisionAnnotation]}`
  const earlier = known.get(idOf(workload))
  if (earlier?.version === version) return earlier.revision
  const revision = isDeployment
    ? { maker: await readReplicaSet(scope, workload) }
    : { maker: { name, uid }, since: await readTimeOfSpec(scope, workload) }
  if (revision.maker) known.set(idOf(workload), { version, revision })
  return revision
}

async function readReplicaSet(scope: ChildScope, deployment: PodOwner): Promise<Revision['maker']> {
  const numberOf = ({ metadata }: KubeObject) => metadata.annotations?.[revisionAnnotation]
  const sets = await listSelected(scope, ReplicaSet, deployment, { metadataOnly: true })
  const present = sets?.find(
    (set) => controllerOf(set)?.uid === deployment.metadata.uid && numberOf(set) === numberOf(deployment),
  )
  return present && { name: present.metadata.name, uid: present.metadata.uid }
}

/** Only `managedFields` has it, and the cache drops those times. */
async function readTimeOfSpec({ client }: ChildScope, workload: PodOwner): Promise<string | undefined> {
  const kind = [StatefulSet, DaemonSet].find((each) => each.kind === workload.kind)
  if (!kind) return undefined
  const stored = await client.get<KubeObject>(kind, workload.metadata).catch(unlessForbidden)
  return stored?.metadata.managedFields
    ?.filter(({ fieldsV1 }) => fieldsV1?.['f:spec']?.['f:template'])
    .map(({ time = '' }) => time)
    .sort()
    .at(-1)
}

async function listSelected<T extends KubeObject>(
  { client, deps }: ChildScope,
  kind: Kind<T>,
  { metadata: { namespace }, spec }: PodOwner,
  options?: ListOptions,
): Promise<T[] | undefined> {
  if (!spec?.selector || !isDeclared(deps.config, 'list', kind)) return undefined
  return client.list(kind, { namespace, selector: spec.selector, ...options }).catch(unlessForbidden)
}

function unlessForbidden(error: unknown): undefined {
  if (!hasReason(error, 'Forbidden')) throw error
}

const idOf = ({ kind, metadata }: KubeObject): string => `${kind} ${keyOf(metadata)}`

const generationOf = ({ metadata }: KubeObject): string => `${metadata.uid} ${metadata.generation}`
