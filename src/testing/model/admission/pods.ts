// What the plug-ins ServiceAccount, Priority, DefaultTolerationSeconds and PodSecurity do to a new pod.
import { clone } from '../../../kube/json.js'
import type { Container, Pod, PodSpec, PriorityClass, ServiceAccount } from '../../../kube/kinds.js'
import type { Call } from '../call.js'
import { NotModelled, type Stored } from '../objects/types.js'
import { forbidden } from '../statuses.js'
import { nameOf, type Attempt } from './attempt.js'

type Refuse = (why: string) => Error

export function withPodDefaults(call: Call, pod: Stored): Stored {
  const { spec } = pod as Stored & Pod
  if (!spec) return pod
  if (spec.runtimeClassName) throw new NotModelled('the admission of a pod that has a runtimeClassName')
  const refuse: Refuse = (why) => forbidden(call.type, nameOf({ operation: 'CREATE', object: pod }), why)
  if (spec.overhead)
    throw refuse('pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead')
  return { ...pod, spec: withTolerations(withPriority(call, withServiceAccount(call, spec, refuse), refuse)) }
}

const tokenPath = '/var/run/secrets/kubernetes.io/serviceaccount'
const tokenVolumePrefix = 'kube-api-access-'
const nameLetters = 'bcdfghjklmnpqrstvwxz2456789'

const tokenSources = [
  { serviceAccountToken: { expirationSeconds: 3607, path: 'token' } },
  { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
  {
    downwardAPI: {
      items: [{ path: 'namespace', fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.namespace' } }],
    },
  },
]

function withServiceAccount({ store, route, options }: Call, given: PodSpec, refuse: Refuse): PodSpec {
  const name = given.serviceAccountName || 'default'
  const account = store.get('serviceaccounts', route.namespace, name) as ServiceAccount | undefined
  if (!account)
    throw refuse(
      `error looking up service account ${route.namespace}/${name}: serviceaccount "${name}" not found`,
    )
  const imagePullSecrets = given.imagePullSecrets?.length ? given.imagePullSecrets : account.imagePullSecrets
  const spec = { ...given, serviceAccountName: name, serviceAccount: name, imagePullSecrets }
  const lacksToken = ({ volumeMounts }: Container): boolean =>
    !volumeMounts?.some(({ mountPath }) => mountPath === tokenPath)
  const isWanted = spec.automountServiceAccountToken ?? account.automountServiceAccountToken ?? true
  if (!isWanted || ![...(spec.containers ?? []), ...(spec.initContainers ?? [])].some(lacksToken)) return spec

  const { volumes = [] } = spec
  const present = volumes.find((volume) => volume.name.startsWith(tokenVolumePrefix))
  const letter = (): string => nameLetters.charAt(Math.floor(options.random() * nameLetters.length))
  const volume = present ?? {
    name: tokenVolumePrefix + Array.from({ length: 5 }, letter).join(''),
    projected: { sources: tokenSources, defaultMode: 0o644 },
  }
  const mount = { name: volume.name, readOnly: true, mountPath: tokenPath }
  const mounted = (container: Container): Container =>
    lacksToken(container)
      ? { ...container, volumeMounts: [...(container.volumeMounts ?? []), mount] }
      : container
  return {
    ...spec,
    volumes: present ? volumes : [...volumes, volume],
    initContainers: spec.initContainers?.map(mounted),
    containers: spec.containers?.map(mounted),
  }
}

function withPriority({ store }: Call, spec: PodSpec, refuse: Refuse): PodSpec {
  const classes = store.list('priorityclasses.scheduling.k8s.io') as (Stored & PriorityClass)[]
  const wanted = spec.priorityClassName
  const found = classes.find((each) => (wanted ? each.metadata.name === wanted : each.globalDefault))
  if (wanted && !found) throw refuse(`no PriorityClass with name ${wanted} was found`)
  const { value: priority = 0, preemptionPolicy = 'PreemptLowerPriority' } = found ?? {}
  if ((spec.priority ?? priority) !== priority) {
    throw refuse(
      `the integer value of priority (${spec.priority}) must not be provided in pod spec; priority admission controller computed ${priority} from the given PriorityClass name`,
    )
  }
  if ((spec.preemptionPolicy ?? preemptionPolicy) !== preemptionPolicy) {
    throw refuse(
      `the string value of PreemptionPolicy (${spec.preemptionPolicy}) must not be provided in pod spec; priority admission controller computed ${preemptionPolicy} from the given PriorityClass name`,
    )
  }
  return { ...spec, priority, preemptionPolicy, priorityClassName: found?.metadata.name }
}

/** An update that leaves out the default tolerations or the priority gets them back. */
export function withKeptPodDefaults(pod: Stored, old: Stored | undefined): Stored {
  const { spec } = pod as Stored & Pod
  const { priority, preemptionPolicy } = (old as (Stored & Pod) | undefined)?.spec ?? {}
  return spec ? { ...pod, spec: withTolerations({ ...clone({ priority, preemptionPolicy }), ...spec }) } : pod
}

function withTolerations(spec: PodSpec): PodSpec {
  const { tolerations = [] } = spec
  const missing = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable']
    .filter(
      (key) =>
        !tolerations.some(
          (each) => (each.key || key) === key && (each.effect || 'NoExecute') === 'NoExecute',
        ),
    )
    .map((key) => ({ key, operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 300 }))
  return { ...spec, tolerations: [...tolerations, ...missing] }
}

export function checkPodSecurity({ store, resource, route }: Call, { operation }: Attempt): void {
  if (resource !== 'pods' || operation !== 'CREATE') return
  const level = store.get('namespaces', undefined, route.namespace)?.metadata.labels?.[
    'pod-security.kubernetes.io/enforce'
  ]
  if (level && level !== 'privileged') throw new NotModelled(`the Pod Security level ${level}`)
}
