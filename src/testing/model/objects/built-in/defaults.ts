// The defaults that OpenAPI does not state, by the name of the struct. Each function gets a new struct whose fields have
// their defaults already. It may set those fields, but what they hold may be shared, and is replaced instead.
import type * as k8s from '@kubernetes/client-node/dist/gen/models/all.js'
import { isFields, isList, put, type Fields } from '../../../../kube/json.js'
import type { Wire } from '../../../../kube/wire.js'
import { canonicalQuantity } from '../quantity.js'
import { isEmpty } from '../sharing.js'

type Defaulter = { set(struct: object): void }['set']
type Resources = Record<string, string>

const fixed =
  (values: Fields) =>
  (struct: Fields): void => {
    for (const name in values) struct[name] ??= values[name]
  }

const inMillis =
  (...names: string[]) =>
  (struct: Record<string, Resources | undefined>): void => {
    for (const name of names) {
      const amounts = struct[name] && Object.entries(struct[name])
      if (amounts)
        struct[name] = Object.fromEntries(
          amounts.map(([key, amount]) => [key, canonicalQuantity(amount, true) ?? amount]),
        )
    }
  }

/** An image that does not parse counts as one with a tag. */
const pullPolicyOf = (image = ''): string =>
  /^([\w.-]+(:\d+)?\/)?[a-z\d][a-z\d._/-]*(:latest(@.*)?)?$/.test(image) ? 'Always' : 'IfNotPresent'

function container(struct: Wire<k8s.V1Container>): void {
  struct.imagePullPolicy ??= pullPolicyOf(struct.image)
  struct.terminationMessagePath ??= '/dev/termination-log'
  struct.terminationMessagePolicy ??= 'File'
}

function podSpec(spec: Wire<k8s.V1PodSpec>): void {
  spec.dnsPolicy ??= 'ClusterFirst'
  spec.restartPolicy ??= 'Always'
  spec.schedulerName ??= 'default-scheduler'
  spec.securityContext ??= {}
  spec.terminationGracePeriodSeconds ??= 30
  const account = spec.serviceAccountName ?? spec.serviceAccount
  if (account) spec.serviceAccount = spec.serviceAccountName = account
}

/** A pod has these defaults, but a template does not. */
function pod(struct: Wire<k8s.V1Pod>): void {
  if (!struct.spec) return
  const spec = (struct.spec = { enableServiceLinks: true, ...struct.spec })
  const completed = (each: Wire<k8s.V1Container>): Wire<k8s.V1Container> => {
    const { resources, ports } = each
    const requests = resources?.limits && { ...resources.limits, ...resources.requests }
    return {
      ...each,
      ...(requests && { resources: { ...resources, requests } }),
      ...(spec.hostNetwork &&
        ports && { ports: ports.map((port) => ({ hostPort: port.containerPort, ...port })) }),
    }
  }
  spec.containers &&= spec.containers.map(completed)
  spec.initContainers &&= spec.initContainers.map(completed)
  if ((spec.terminationGracePeriodSeconds ?? 0) < 0) spec.terminationGracePeriodSeconds = 1
}

function podStatus(status: Wire<k8s.V1PodStatus>): void {
  const ip = status.podIP ?? status.podIPs?.[0]?.ip
  if (!ip) return
  if (status.podIPs?.[0]?.ip !== ip) status.podIPs = [{ ip }]
  status.podIP = ip
}

function serviceSpec(spec: Wire<k8s.V1ServiceSpec>): void {
  spec.type ??= 'ClusterIP'
  spec.sessionAffinity ??= 'None'
  if (spec.sessionAffinity === 'None') delete spec.sessionAffinityConfig
  if (
    spec.sessionAffinity === 'ClientIP' &&
    spec.sessionAffinityConfig?.clientIP?.timeoutSeconds === undefined
  )
    spec.sessionAffinityConfig = { clientIP: { timeoutSeconds: 10800 } }
  if (isReachedFromOutside(spec)) spec.externalTrafficPolicy ??= 'Cluster'
  if (spec.type !== 'ExternalName') spec.internalTrafficPolicy ??= 'Cluster'
  if (spec.type === 'LoadBalancer') spec.allocateLoadBalancerNodePorts ??= true
}

export const isReachedFromOutside = ({ type, externalIPs }: Wire<k8s.V1ServiceSpec>): boolean =>
  type === 'NodePort' || type === 'LoadBalancer' || (type === 'ClusterIP' && externalIPs !== undefined)

function secret(struct: Wire<k8s.V1Secret>): void {
  struct.type ??= 'Opaque'
  if (!struct.stringData) return
  const encoded = Object.entries(struct.stringData).map(
    ([key, text]) => [key, Buffer.from(text).toString('base64')] as const,
  )
  struct.data = Object.fromEntries(
    [...Object.entries(struct.data ?? {}), ...encoded].sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0)),
  )
  delete struct.stringData
}

function job(struct: Wire<k8s.V1Job>): void {
  if (!struct.spec) return
  const spec = (struct.spec = {
    completionMode: 'NonIndexed',
    suspend: false,
    manualSelector: false,
    ...struct.spec,
  })
  if (spec.parallelism === undefined) spec.completions ??= 1
  spec.parallelism ??= 1
  spec.backoffLimit ??= spec.backoffLimitPerIndex === undefined ? 6 : 2 ** 31 - 1
  spec.podReplacementPolicy ??= spec.podFailurePolicy ? 'Failed' : 'TerminatingOrFailed'
  const labels = spec.template.metadata?.labels
  if (labels) struct.metadata = { labels, ...struct.metadata }
}

function replicationController(struct: Wire<k8s.V1ReplicationController>): void {
  const labels = struct.spec?.template?.metadata?.labels
  if (!labels) return
  struct.spec = { selector: labels, ...struct.spec }
  struct.metadata = { labels, ...struct.metadata }
}

const rollingUpdate =
  (values: Fields) =>
  (strategy: { type?: string; rollingUpdate?: object }): void => {
    strategy.type ??= 'RollingUpdate'
    if (strategy.type === 'RollingUpdate') strategy.rollingUpdate = { ...values, ...strategy.rollingUpdate }
  }

function statefulSetStrategy(strategy: Wire<k8s.V1StatefulSetUpdateStrategy>): void {
  if (!strategy.type) strategy.rollingUpdate ??= {}
  strategy.type ??= 'RollingUpdate'
  if (strategy.type === 'RollingUpdate')
    strategy.rollingUpdate &&= { partition: 0, ...strategy.rollingUpdate }
}

function statefulSetSpec(spec: Wire<k8s.V1StatefulSetSpec>): void {
  spec.replicas ??= 1
  spec.revisionHistoryLimit ??= 10
  spec.podManagementPolicy ??= 'OrderedReady'
  const policy = spec.persistentVolumeClaimRetentionPolicy
  spec.persistentVolumeClaimRetentionPolicy = { whenDeleted: 'Retain', whenScaled: 'Retain', ...policy }
  spec.volumeClaimTemplates &&= spec.volumeClaimTemplates.map((claim) => ({
    ...claim,
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
  }))
}

function autoscalerSpec(spec: Wire<k8s.V2HorizontalPodAutoscalerSpec>): void {
  spec.minReplicas ??= 1
  spec.metrics ??= [
    { type: 'Resource', resource: { name: 'cpu', target: { type: 'Utilization', averageUtilization: 80 } } },
  ]
  const percent = { type: 'Percent', value: 100, periodSeconds: 15 }
  const pods = { type: 'Pods', value: 4, periodSeconds: 15 }
  spec.behavior &&= {
    scaleUp: {
      stabilizationWindowSeconds: 0,
      selectPolicy: 'Max',
      policies: [pods, percent],
      ...spec.behavior.scaleUp,
    },
    scaleDown: { selectPolicy: 'Max', policies: [percent], ...spec.behavior.scaleDown },
  }
}

function crdSpec(spec: Wire<k8s.V1CustomResourceDefinitionSpec>): void {
  const { kind } = spec.names
  if (kind) spec.names = { singular: kind.toLowerCase(), listKind: `${kind}List`, ...spec.names }
  spec.conversion ??= { strategy: 'None' }
}

/** In a schema, these are stored even if they are false or empty. */
const keptInSchema =
  /^(default|example|items|not|additionalProperties|x-kubernetes-(preserve-unknown-fields|(list|map)-type))$/

/** A CRD's schema, or a list of them, as the server stores it. */
function withoutZeros(schema: unknown): unknown {
  if (isList(schema)) return schema.map(withoutZeros)
  if (!isFields(schema)) return schema
  const result: Fields = {}
  for (const [name, value] of Object.entries(schema)) {
    const isZero = value === '' || value === false || ((isList(value) || isFields(value)) && isEmpty(value))
    if (isZero && !keptInSchema.test(name)) continue
    if (name === 'properties' && isFields(value))
      result[name] = Object.fromEntries(Object.entries(value).map(([key, each]) => [key, withoutZeros(each)]))
    else
      put(
        result,
        name,
        /^(items|not|additionalProperties|(all|any|one)Of)$/.test(name) ? withoutZeros(value) : value,
      )
  }
  return result
}

export const templateGeneration = 'deprecated.daemonset.template.generation'
const rbacGroup = 'rbac.authorization.k8s.io'
const webhook = {
  failurePolicy: 'Fail',
  matchPolicy: 'Equivalent',
  namespaceSelector: {},
  objectSelector: {},
  timeoutSeconds: 10,
}
const limitsInMillis = inMillis('max', 'min', 'default', 'defaultRequest', 'maxLimitRequestRatio')
const fileMode = fixed({ defaultMode: 0o644 })
const httpsPort = fixed({ port: 443 })

const defaulters: Record<string, Defaulter> = {
  Container: container,
  EphemeralContainer: container,
  PodSpec: podSpec,
  Pod: pod,
  PodStatus: podStatus,
  Probe: fixed({ timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 }),
  HTTPGetAction: fixed({ path: '/', scheme: 'HTTP' }),
  GRPCAction: fixed({ service: '' }),
  ObjectFieldSelector: fixed({ apiVersion: 'v1' }),
  FileKeySelector: fixed({ optional: false }),
  ResourceRequirements: inMillis('limits', 'requests'),
  VolumeResourceRequirements: inMillis('limits', 'requests'),
  Volume(volume: Fields) {
    if (!Object.values(volume).some(isFields)) volume.emptyDir = {}
  },
  ConfigMapVolumeSource: fileMode,
  SecretVolumeSource: fileMode,
  DownwardAPIVolumeSource: fileMode,
  ProjectedVolumeSource: fileMode,
  HostPathVolumeSource: fixed({ type: '' }),
  ServiceAccountTokenProjection: fixed({ expirationSeconds: 3600 }),
  ServiceSpec: serviceSpec,
  ServicePort(port: Wire<k8s.V1ServicePort>) {
    port.targetPort ||= port.port
  },
  Service(service: Wire<k8s.V1Service>) {
    const ingress = service.status?.loadBalancer?.ingress?.map((each) =>
      each.ip ? { ipMode: 'VIP', ...each } : each,
    )
    if (ingress && service.spec?.type === 'LoadBalancer')
      service.status = { ...service.status, loadBalancer: { ingress } }
  },
  EndpointPort: fixed({ protocol: 'TCP' }),
  'discovery.EndpointPort': fixed({ name: '', protocol: 'TCP' }),
  Secret: secret,
  Namespace(namespace: Wire<k8s.V1Namespace>) {
    const { name, labels } = namespace.metadata ?? {}
    if (name)
      namespace.metadata = {
        ...namespace.metadata,
        labels: { ...labels, 'kubernetes.io/metadata.name': name },
      }
  },
  NamespaceStatus: fixed({ phase: 'Active' }),
  NodeStatus(status: Wire<k8s.V1NodeStatus>) {
    if (status.capacity) status.allocatable ??= status.capacity
  },
  PersistentVolumeClaimSpec: fixed({ volumeMode: 'Filesystem' }),
  PersistentVolumeClaimStatus: fixed({ phase: 'Pending' }),
  PersistentVolumeSpec: fixed({ volumeMode: 'Filesystem', persistentVolumeReclaimPolicy: 'Retain' }),
  PersistentVolumeStatus: fixed({ phase: 'Pending' }),
  ResourceQuotaSpec: inMillis('hard'),
  ResourceQuotaStatus: inMillis('hard', 'used'),
  LimitRangeItem(item: Wire<k8s.V1LimitRangeItem> & Record<string, Resources>) {
    limitsInMillis(item)
    if (item.type !== 'Container') return
    if (item.max) item.default = { ...item.max, ...item.default }
    if (item.min ?? item.default)
      item.defaultRequest = { ...item.min, ...item.default, ...item.defaultRequest }
  },
  DeploymentSpec: fixed({ replicas: 1, revisionHistoryLimit: 10, progressDeadlineSeconds: 600 }),
  DeploymentStrategy: rollingUpdate({ maxUnavailable: '25%', maxSurge: '25%' }),
  ScaleSpec(spec: Wire<k8s.V1ScaleSpec>) {
    if (spec.replicas === 0) delete spec.replicas
  },
  ReplicationController: replicationController,
  ReplicaSetSpec: fixed({ replicas: 1 }),
  StatefulSetSpec: statefulSetSpec,
  StatefulSetUpdateStrategy: statefulSetStrategy,
  DaemonSet(set: Wire<k8s.V1DaemonSet>) {
    set.metadata = {
      ...set.metadata,
      annotations: { [templateGeneration]: '0', ...set.metadata?.annotations },
    }
  },
  DaemonSetSpec: fixed({ revisionHistoryLimit: 10 }),
  DaemonSetUpdateStrategy: rollingUpdate({ maxUnavailable: 1, maxSurge: 0 }),
  Job: job,
  PodFailurePolicyOnPodConditionsPattern(pattern: Wire<k8s.V1PodFailurePolicyOnPodConditionsPattern>) {
    pattern.status ||= 'True'
  },
  CronJobSpec: fixed({
    concurrencyPolicy: 'Allow',
    suspend: false,
    successfulJobsHistoryLimit: 3,
    failedJobsHistoryLimit: 1,
  }),
  HorizontalPodAutoscalerSpec: autoscalerSpec,
  NetworkPolicyPort: fixed({ protocol: 'TCP' }),
  NetworkPolicySpec(spec: Wire<k8s.V1NetworkPolicySpec>) {
    spec.policyTypes ??= spec.egress ? ['Ingress', 'Egress'] : ['Ingress']
  },
  IngressClassParametersReference: fixed({ scope: 'Cluster' }),
  RoleRef(reference: Wire<k8s.V1RoleRef>) {
    reference.apiGroup ||= rbacGroup
  },
  'rbac.Subject'(subject: Wire<k8s.RbacV1Subject>) {
    if (subject.kind === 'User' || subject.kind === 'Group') subject.apiGroup ??= rbacGroup
  },
  StorageClass: fixed({ reclaimPolicy: 'Delete', volumeBindingMode: 'Immediate' }),
  CSIDriverSpec: fixed({
    attachRequired: true,
    podInfoOnMount: false,
    storageCapacity: false,
    requiresRepublish: false,
    seLinuxMount: false,
    fsGroupPolicy: 'ReadWriteOnceWithFSType',
    volumeLifecycleModes: ['Persistent'],
  }),
  PriorityClass: fixed({ preemptionPolicy: 'PreemptLowerPriority' }),
  ValidatingWebhook: fixed(webhook),
  MutatingWebhook: fixed({ ...webhook, reinvocationPolicy: 'Never' }),
  RuleWithOperations: fixed({ scope: '*' }),
  NamedRuleWithOperations: fixed({ scope: '*' }),
  MatchResources: fixed({ matchPolicy: 'Equivalent', namespaceSelector: {}, objectSelector: {} }),
  ValidatingAdmissionPolicySpec: fixed({ failurePolicy: 'Fail' }),
  ServiceReference: httpsPort,
  'apiextensions.ServiceReference': httpsPort,
  'apiregistration.ServiceReference': httpsPort,
  CustomResourceDefinitionSpec: crdSpec,
  CustomResourceValidation(validation: Fields) {
    validation.openAPIV3Schema &&= withoutZeros(validation.openAPIV3Schema)
  },
  CustomResourceDefinition(crd: Wire<k8s.V1CustomResourceDefinition>) {
    const storage = crd.spec.versions?.find((version) => version.storage)
    if (storage && !crd.status?.storedVersions) crd.status = { ...crd.status, storedVersions: [storage.name] }
  },
}

export const setDefaults = (name: string | undefined, struct: Fields): void =>
  defaulters[name ?? '']?.(struct)
