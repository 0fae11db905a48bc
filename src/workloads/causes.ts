// Why a workload is not ready, from its pods and from the Events about both.
import { isOfKind, oldestFirst, type KubeObject } from '../kube/kind.js'
import { DaemonSet, Job, StatefulSet, type Event, type Pod } from '../kube/kinds.js'
import { isNewer } from '../kube/resource-version.js'
import type { Standing } from '../resource/conditions.js'
import { hasPresentSpec, type PodOwner } from './pod-owners.js'
import { hasPodEnded, isBeingSetUp, troubleOf } from './pods.js'
import { refusalIn } from './refusals.js'
import { replicaFailureOf } from './rollouts.js'
import { reconciling, sentence, trueCondition } from './standings.js'

/** What is known of one workload's pods. */
export interface PodsView {
  pods: Pod[]
  /** The Warning Events about the object with this uid. */
  warningsAbout: (uid: string) => Event[]
}

/** How to tell what belongs to a workload's present spec. */
export interface Revision {
  /** The object that makes the pods: a Deployment's ReplicaSet, or else the workload. It may be unknown. */
  maker?: { name: string; uid: string }
  /** When the spec was last changed, if one maker serves every spec. */
  since?: string
}

const timeOf = (event: Event): string => event.deprecatedLastTimestamp ?? event.metadata.creationTimestamp

/** Times have whole seconds, so the order of the writes decides a tie. */
const isLater = (a: Event, b: Event): boolean =>
  timeOf(a) === timeOf(b)
    ? isNewer(a.metadata.resourceVersion, b.metadata.resourceVersion)
    : timeOf(a) > timeOf(b)

export const latestOf = (events: readonly Event[]): Event | undefined =>
  events.reduce((latest, event) => (latest && !isLater(event, latest) ? latest : event), events[0])

/** The deepest cause that is known. It is never about an earlier spec. */
export function causeOf(workload: PodOwner, view: PodsView, revision: Revision): Standing | undefined {
  // A workload replaces a pod that was evicted, so only a Job's failed pods explain anything.
  const explains = ({ metadata, spec, status }: Pod): boolean =>
    !metadata.deletionTimestamp && (status?.phase !== 'Failed' || spec?.restartPolicy !== 'Always')
  const pods = view.pods.filter(explains).sort((a, b) => oldestFirst(b, a) || byName(b, a))
  const isPresent = (pod: Pod): boolean => hasPresentSpec(workload, pod, revision.maker?.uid)
  return (
    refusalOf(workload, view, revision) ??
    pods
      .filter(isPresent)
      .map((pod) => problemOf(pod, view))
      .find(Boolean) ??
    (isOfKind(StatefulSet, workload) ? heldUpBy(pods.filter((pod) => !isPresent(pod))) : undefined)
  )
}

const byName = (a: KubeObject, b: KubeObject): number => a.metadata.name.localeCompare(b.metadata.name)

/** As `troubleOf`, and also what the kubelet says only in an Event, such as that a volume's Secret is missing. */
export function problemOf(pod: Pod, { warningsAbout }: PodsView): Standing | undefined {
  if (!isBeingSetUp(pod)) return troubleOf(pod)
  // Once the sandbox is there, so are the volumes, and only an image is still on its way.
  if (trueCondition(pod, 'PodReadyToStartContainers')) return undefined
  const warning = latestOf(warningsAbout(pod.metadata.uid).filter(isSetUpFailure))
  // The runtime gives each try at a sandbox a new id.
  const message = warning?.note?.replace(/^\(combined .*?\): | "[\da-f]{64}"/g, '')
  return warning && reconciling(warning.reason ?? '', sentence('its pod cannot be set up', message))
}

const setUpFailures = ['FailedMount', 'FailedMapVolume', 'FailedAttachVolume', 'FailedCreatePodSandBox']

export const isSetUpFailure = ({ reason = '' }: Event): boolean => setUpFailures.includes(reason)

/** A status has only the first refusal, and only that of a ReplicaSet. An Event stays after its cause has gone. */
function refusalOf(
  workload: PodOwner,
  view: PodsView,
  { maker, since = '' }: Revision,
): Standing | undefined {
  const event = latestOf(maker ? view.warningsAbout(maker.uid).filter(isRefusal) : [])
  const inEvent = event && timeOf(event) >= since ? refusalIn(event.note ?? '') : undefined
  const wanted = podsWantedBy(workload)
  if (wanted === undefined) {
    const inStatus = replicaFailureOf(workload, workload.kind === 'Deployment' ? maker?.name : undefined)
    return inStatus && (inEvent ?? inStatus)
  }
  const live = view.pods.filter((pod) => !hasPodEnded(pod))
  // Within one second the order is unknown. If the refusal stands, the controller's next try reports it again.
  const isPast = event && view.pods.some(({ metadata }) => metadata.creationTimestamp >= timeOf(event))
  return live.length < wanted && !isPast ? inEvent : undefined
}

export const isRefusal = ({ reason }: Event): boolean => reason === 'FailedCreate'

/** For the kinds whose status has no `ReplicaFailure`. */
function podsWantedBy(workload: KubeObject): number | undefined {
  if (isOfKind(StatefulSet, workload)) return workload.spec?.replicas ?? 1
  if (isOfKind(DaemonSet, workload)) {
    // With a surge, a node gets its new pod beside the old one.
    const { desiredNumberScheduled = 0, updatedNumberScheduled = 0 } = workload.status ?? {}
    return desiredNumberScheduled + Number(updatedNumberScheduled < desiredNumberScheduled)
  }
  if (!isOfKind(Job, workload)) return undefined
  const { parallelism = 1, completions = Infinity, suspend } = workload.spec ?? {}
  const hasEnded = trueCondition(workload, 'Failed') !== undefined
  return suspend || hasEnded ? 0 : Math.min(parallelism, completions - (workload.status?.succeeded ?? 0))
}

function heldUpBy(oldPods: Pod[]): Standing | undefined {
  const { name } = oldPods.find((pod) => !trueCondition(pod, 'Ready'))?.metadata ?? {}
  return name
    ? reconciling('OldPodNotReady', `pod ${name} is not ready, and keeps an earlier spec until it is deleted`)
    : undefined
}
