// What a wait keeps of each pod and Event. It watches a whole namespace, where anyone may store large ones.
import { stringifyJson } from '../kube/json-text.js'
import { controllerOf, type KubeObject } from '../kube/kind.js'
import type { Container, ContainerStatus, Event, Pod } from '../kube/kinds.js'
import { isRefusal, isSetUpFailure } from './causes.js'

/** In characters of JSON. A pod needs about 400 for each container. */
const [longestPod, longestEvent] = [16_000, 4000]

/** What the rules in this folder read of a workload's pod. One that is too long keeps only its phase and readiness. */
export function summaryOfPod(pod: Pod): Pod {
  const { apiVersion, kind, metadata, spec, status = {} } = pod
  const controller = controllerOf(pod)
  if (!controller) return { apiVersion, kind, metadata: identityOf(pod) }
  const conditions = (...types: string[]) =>
    types.flatMap((type) => status.conditions?.find((each) => each.type === type) ?? [])
  const brief: Pod = {
    apiVersion,
    kind,
    metadata: {
      ...identityOf(pod),
      generation: metadata.generation,
      deletionTimestamp: metadata.deletionTimestamp,
      ownerReferences: [controller],
      labels: Object.fromEntries(
        Object.entries(metadata.labels ?? {}).filter(([key]) => revisionLabels.includes(key)),
      ),
    },
    status: {
      phase: status.phase,
      startTime: status.startTime,
      conditions: conditions('Ready').map(({ type, status, lastTransitionTime }) => ({
        type,
        status,
        lastTransitionTime,
      })),
    },
  }
  const summary: Pod = {
    ...brief,
    spec: spec && {
      nodeName: spec.nodeName,
      restartPolicy: spec.restartPolicy,
      initContainers: spec.initContainers?.map(summaryOfContainer),
      containers: spec.containers.map(summaryOfContainer),
    },
    status: {
      ...brief.status,
      reason: status.reason,
      message: status.message,
      conditions: conditions('Ready', 'PodScheduled', 'PodReadyToStartContainers'),
      initContainerStatuses: status.initContainerStatuses?.map(summaryOfStatus),
      containerStatuses: status.containerStatuses?.map(summaryOfStatus),
    },
  }
  return stringifyJson(summary).length <= longestPod ? summary : brief
}

const revisionLabels = ['controller-revision-hash', 'pod-template-generation']

const summaryOfContainer = ({ name, image, restartPolicy }: Container): Container => ({
  name,
  image,
  restartPolicy,
})

function summaryOfStatus(container: ContainerStatus): ContainerStatus {
  const { name, image, imageID, ready, restartCount, state, lastState } = container
  const exitIn = ({ terminated }: ContainerStatus['state'] = {}) =>
    terminated && { exitCode: terminated.exitCode, reason: terminated.reason }
  return {
    ...{ name, image, imageID, ready, restartCount },
    state: { ...state, terminated: exitIn(state) },
    lastState: { terminated: exitIn(lastState) },
  }
}

/** An Event that gives no cause, or is too long, keeps only its name. */
export function summaryOfEvent(event: Event): KubeObject {
  const { apiVersion, kind, reason, note, regarding, deprecatedLastTimestamp } = event
  const brief = { apiVersion, kind, metadata: identityOf(event) }
  const summary = { ...brief, reason, note, regarding, deprecatedLastTimestamp }
  const isCause = isRefusal(event) || isSetUpFailure(event)
  return isCause && stringifyJson(summary).length <= longestEvent ? summary : brief
}

function identityOf({ metadata }: Pod | Event): Pod['metadata'] {
  const { name, namespace, uid, resourceVersion, creationTimestamp } = metadata
  return { name, namespace, uid, resourceVersion, creationTimestamp }
}
