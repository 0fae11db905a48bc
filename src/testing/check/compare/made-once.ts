// What a controller has declared, or Kubernetes shows, to be made once.
import { fieldOf, isFields, isList } from '../../../kube/json.js'
import { controllerOf, isOfKind, type KubeObject } from '../../../kube/kind.js'
import { Deployment, Job, Pod, StatefulSet } from '../../../kube/kinds.js'
import { createdOnceAnnotation } from '../../../runtime/ownership/marks.js'
import { isRetained, ownerOf } from '../../../runtime/ownership/record.js'
import { jobOutcomeOf } from '../../../workloads/jobs.js'
import { hasPodEnded } from '../../../workloads/pods.js'
import { labelOf, objectIn, type Snapshot } from './snapshot.js'

/** Whether the object is meant to be made once, or to stay as it is. */
export function isMadeOnce(object: KubeObject, snapshot: Snapshot): boolean {
  return (
    isRetained(object) ||
    isOfRunJob(object) ||
    hasFinished(object) ||
    initialPaths(object, snapshot).includes('') ||
    isCreatedOnce(object, snapshot)
  )
}

export function isCreatedOnce(object: KubeObject, snapshot: Snapshot): boolean {
  const owner = ownerIn(snapshot, object)
  return owner !== undefined && createdOnce(owner).includes(`${object.kind}/${object.metadata.name}`)
}

/** Whether the object stands for one piece of work, as a Job does, and for nothing that goes on running. */
export function runsOnce(owner: KubeObject, snapshot: Snapshot): boolean {
  const isWork = (entry: string): boolean =>
    !/^(Secret|ConfigMap|PersistentVolumeClaim)\/|^Job\/.*-\d+-[\da-f]{8}$|=/.test(entry)
  const children = snapshot.objects.filter((child) => ownerIn(snapshot, child) === owner)
  return (
    (createdOnce(owner).some(isWork) || children.some((child) => hasFinished(child) && !isOfRunJob(child))) &&
    !children.some((child) => isOfKind(Deployment, child) || isOfKind(StatefulSet, child))
  )
}

export const isInitial = (path: string, object: KubeObject, snapshot: Snapshot): boolean =>
  initialPaths(object, snapshot).some((initial) => `${path}.`.startsWith(`${initial}.`))

export const ownerIn = (snapshot: Snapshot, child: KubeObject): KubeObject | undefined =>
  objectIn(snapshot, controllerOf(child)?.uid)

const initialPaths = ({ kind, metadata }: KubeObject, { initial, namespace }: Snapshot): string[] =>
  initial[labelOf(kind, metadata, namespace)] ?? []

const isOfRunJob = (object: KubeObject): boolean => ownerOf(object)?.isJobRun ?? false

/** A pod that was meant to go on running has been lost, and has finished nothing. */
export const hasFinished = (object: KubeObject): boolean =>
  (isOfKind(Pod, object) && hasPodEnded(object) && object.spec?.restartPolicy !== 'Always') ||
  (isOfKind(Job, object) && jobOutcomeOf(object) !== undefined)

function createdOnce(owner: KubeObject): string[] {
  const status = fieldOf(owner, 'status')
  if (isFields(status) && isList(status.createdOnce)) return status.createdOnce.map(String)
  return owner.metadata.annotations?.[createdOnceAnnotation]?.split(' ').slice(1) ?? []
}
