// The strategy of each built-in kind that has one. The short ones are here.
import { equal, fieldOf, valueAt } from '../../../../kube/json.js'
import type { KubeObject } from '../../../../kube/kind.js'
import type {
  Event,
  HorizontalPodAutoscaler,
  Ingress,
  Lease,
  NetworkPolicy,
  PersistentVolume,
  PodDisruptionBudget,
  PodTemplate,
} from '../../../../kube/kinds.js'
import { checkName, dnsSubdomain, pathSegment, qualifiedName, serviceName } from '../names.js'
import { hasEmptyPartIn } from '../empty-parts.js'
import { isEmpty } from '../sharing.js'
import { specOf, type Strategy } from '../strategy.js'
import { binding, role, webhookConfiguration } from './access.js'
import { controllerRevision, daemonSet, deployment, replicaSet, statefulSet } from './apps.js'
import { cronJob, job } from './batch.js'
import {
  checkCidr,
  checkCountOrPercent,
  checkImmutable,
  checkNotGated,
  checkNotNegative,
  checkOneOf,
  checkPort,
  checkSelector,
} from './checks.js'
import { claim, configMap, namespace, quota, secret, serviceAccount } from './core.js'
import { crd } from './crd.js'
import { timestamp } from './decode.js'
import { checkTemplate } from './pod-spec.js'
import { pod } from './pod.js'
import { service } from './service.js'

const pathTypes = ['Exact', 'ImplementationSpecific', 'Prefix']

const ingress: Strategy<Ingress> = {
  generation: specOf,
  check({ spec = {} }, problems) {
    if (!spec.rules && !spec.defaultBackend)
      problems.invalid('spec', null, 'either `defaultBackend` or `rules` must be specified')
    const checkBackend = (
      { service, resource }: NonNullable<typeof spec.defaultBackend>,
      field: string,
    ): void => {
      if (!service)
        return resource ? undefined : problems.invalid(field, '', 'resource or service backend is required')
      if (service.name) checkName(service.name, serviceName, `${field}.service.name`, problems)
      else problems.required(`${field}.service.name`)
      const { name, number } = service.port ?? {}
      if (name && number) problems.invalid(field, '', 'cannot set both port name & port number')
      else if (name ?? number)
        checkPort(name ?? number, `${field}.service.port.${name ? 'name' : 'number'}`, problems)
      else problems.required(field, 'port name or number is required')
    }
    if (spec.ingressClassName !== undefined)
      checkName(spec.ingressClassName, dnsSubdomain, 'spec.ingressClassName', problems)
    if (spec.defaultBackend) checkBackend(spec.defaultBackend, 'spec.defaultBackend')
    spec.rules?.forEach(({ host, http }, index) => {
      if (host) checkName(host.replace(/^\*\./, ''), dnsSubdomain, `spec.rules[${index}].host`, problems)
      if (http && !http.paths) problems.required(`spec.rules[${index}].http.paths`)
      http?.paths?.forEach(({ path = '', pathType, backend }, at) => {
        const field = `spec.rules[${index}].http.paths[${at}]`
        if (typeof pathType !== 'string')
          return problems.required(`${field}.pathType`, 'pathType must be specified')
        if (!pathTypes.includes(pathType)) problems.unsupported(`${field}.pathType`, pathType, pathTypes)
        else if (!path.startsWith('/') && (path || pathType !== 'ImplementationSpecific'))
          problems.invalid(`${field}.path`, path, 'must be an absolute path')
        checkBackend(backend, `${field}.backend`)
      })
    })
  },
}

const networkPolicy: Strategy<NetworkPolicy> = {
  generation: (policy) => [policy.spec, hasEmptyPartIn(policy, 'spec')],
  check({ spec = {} }, problems) {
    checkSelector(spec.podSelector, 'spec.podSelector', problems)
    const rules = [
      ...(spec.ingress ?? []).map(({ ports, from }, index) => ({
        ports,
        peers: from,
        field: `spec.ingress[${index}]`,
        side: 'from',
      })),
      ...(spec.egress ?? []).map(({ ports, to }, index) => ({
        ports,
        peers: to,
        field: `spec.egress[${index}]`,
        side: 'to',
      })),
    ]
    for (const { ports, peers, field, side } of rules) {
      ports?.forEach(({ port, endPort }, index) => {
        checkPort(port, `${field}.ports[${index}].port`, problems)
        if (endPort !== undefined && port === undefined)
          problems.invalid(
            `${field}.ports[${index}].endPort`,
            endPort,
            'may not be specified when `port` is not specified',
          )
      })
      peers?.forEach((peer, index) => {
        if (isEmpty(peer)) problems.required(`${field}.${side}[${index}]`, 'must specify a peer')
        if (peer.ipBlock) checkCidr(peer.ipBlock.cidr, `${field}.${side}[${index}].ipBlock.cidr`, problems)
      })
    }
  },
}

const disruptionBudget: Strategy<PodDisruptionBudget> = {
  nameRule: pathSegment,
  generation: specOf,
  check({ spec = {} }, problems) {
    if (spec.minAvailable !== undefined && spec.maxUnavailable !== undefined)
      problems.invalid('spec', spec, 'minAvailable and maxUnavailable cannot be both set')
    for (const name of ['minAvailable', 'maxUnavailable'] as const)
      checkCountOrPercent(spec[name], `spec.${name}`, problems)
    checkSelector(spec.selector, 'spec.selector', problems)
  },
}

const metricTypes = ['ContainerResource', 'External', 'Object', 'Pods', 'Resource']

const autoscaler: Strategy<HorizontalPodAutoscaler> = {
  check({ spec }, problems) {
    if (!spec) return
    const { minReplicas = 1, maxReplicas, scaleTargetRef } = spec
    if (minReplicas < 1)
      problems.invalid('spec.minReplicas', minReplicas, 'must be greater than or equal to 1')
    if (maxReplicas < 1) problems.invalid('spec.maxReplicas', maxReplicas, 'must be greater than 0')
    if (maxReplicas < minReplicas)
      problems.invalid('spec.maxReplicas', maxReplicas, 'must be greater than or equal to `minReplicas`')
    for (const part of ['kind', 'name'] as const)
      if (!scaleTargetRef[part]) problems.required(`spec.scaleTargetRef.${part}`)
    if (scaleTargetRef.kind !== 'ReplicationController' && !scaleTargetRef.apiVersion?.includes('/'))
      problems.invalid(
        'spec.scaleTargetRef.apiVersion',
        scaleTargetRef.apiVersion ?? '',
        'apiVersion must specify API group',
      )
    spec.metrics?.forEach((metric, index) => {
      const [field, source] = [
        `spec.metrics[${index}]`,
        metric.type.replace(/^./, (first) => first.toLowerCase()),
      ]
      if (!metric.type) problems.required(`${field}.type`, 'must specify a metric source type')
      if (!metricTypes.includes(metric.type)) problems.unsupported(`${field}.type`, metric.type, metricTypes)
      else if (!fieldOf(metric, source))
        problems.required(`${field}.${source}`, 'must populate information for the given metric source')
      if (!metric.resource) return
      const { name, target } = metric.resource
      if (!name) problems.required(`${field}.resource.name`, 'must specify a resource name')
      if (!target.type)
        problems.required(`${field}.resource.target.type`, 'must specify a metric target type')
      if (!/^(Utilization|Value|AverageValue)$/.test(target.type))
        problems.invalid(
          `${field}.resource.target.type`,
          target.type,
          'must be either Utilization, Value, or AverageValue',
        )
      if (Number(target.averageUtilization) < 1)
        problems.invalid(
          `${field}.resource.target.averageUtilization`,
          target.averageUtilization,
          'must be greater than 0',
        )
      if (target.averageUtilization === undefined && !target.averageValue)
        problems.required(
          `${field}.resource.target.averageUtilization`,
          'must set either a target raw value or a target utilization',
        )
    })
    for (const direction of ['scaleUp', 'scaleDown'] as const) {
      const [{ selectPolicy, policies, tolerance } = {}, field] = [
        spec.behavior?.[direction],
        `spec.behavior.${direction}`,
      ]
      checkNotGated(tolerance, "an autoscaler's tolerance")
      checkOneOf(selectPolicy, ['Disabled', 'Max', 'Min'], `${field}.selectPolicy`, problems)
      policies?.forEach(({ type }, index) =>
        checkOneOf(type, ['Percent', 'Pods'], `${field}.policies[${index}].type`, problems),
      )
    }
    if (minReplicas === 0 && !spec.metrics?.some(({ type }) => type === 'Object' || type === 'External'))
      problems.forbidden(
        'spec.metrics',
        'must specify at least one Object or External metric to support scaling to zero replicas',
      )
  },
}

const lease: Strategy<Lease> = {
  check({ spec }, problems) {
    checkNotGated(spec?.strategy ?? spec?.preferredHolder, 'coordinated leader election')
    if (Number(spec?.leaseDurationSeconds) <= 0)
      problems.invalid('spec.leaseDurationSeconds', spec?.leaseDurationSeconds, 'must be greater than 0')
    checkNotNegative(spec, ['leaseTransitions'], 'spec', problems)
  },
}

/** The fields of an Event that cannot change, with the names that errors give them. */
const fixedInEvent = Object.entries({
  regarding: 'involvedObject',
  note: 'message',
  deprecatedCount: 'count',
  ...Object.fromEntries(
    ['reason', 'type', 'eventTime', 'action', 'related', 'reportingController', 'reportingInstance'].map(
      (name) => [name, name],
    ),
  ),
})

/** Only `events.k8s.io` is strict. */
const event: Strategy<Event> = {
  nameRule: pathSegment,
  check(object, problems, current) {
    if (object.apiVersion === 'v1') return
    const { metadata, regarding, series, note = '', type = '' } = object
    if (series && !equal(series, current?.series)) {
      if (series.count < 2) problems.invalid('series.count', '', 'should be at least 2')
      if (!series.lastObservedTime) problems.required('series.lastObservedTime')
    }
    if (current)
      for (const [name, field] of fixedInEvent)
        checkImmutable(fieldOf(object, name), fieldOf(current, name), field, problems)
    else {
      if (metadata.name) checkName(metadata.name, dnsSubdomain, 'metadata.name', problems)
      if (type !== 'Normal' && type !== 'Warning') problems.invalid('type', '', `has invalid value: ${type}`)
      if (!object.eventTime) problems.required('eventTime')
      const {
        deprecatedCount: count,
        deprecatedFirstTimestamp: firstTimestamp,
        deprecatedLastTimestamp: lastTimestamp,
        deprecatedSource,
      } = object
      const source = deprecatedSource?.component ?? deprecatedSource?.host
      for (const [field, value] of Object.entries({ count, firstTimestamp, lastTimestamp, source }))
        if (value) problems.invalid(field, '', 'needs to be unset')
    }
    const isAtHome = regarding?.namespace
      ? object.eventTime || regarding.namespace === metadata.namespace
      : metadata.namespace === 'default' || (object.eventTime && metadata.namespace === 'kube-system')
    if (!isAtHome)
      problems.invalid(
        'involvedObject.namespace',
        regarding?.namespace ?? '',
        'does not match event.namespace',
      )
    if (!object.eventTime) return
    if (!object.reportingController) problems.required('reportingController')
    checkName(object.reportingController ?? '', qualifiedName, 'reportingController', problems)
    for (const name of ['reportingInstance', 'action', 'reason'] as const) {
      if (!object[name]) problems.required(name)
      else if (Buffer.byteLength(object[name]) > 128)
        problems.invalid(name, '', 'can have at most 128 characters')
    }
    if (Buffer.byteLength(note) > 1024) problems.invalid('message', '', 'can have at most 1024 characters')
  },
}

const podTemplate: Strategy<PodTemplate> = {
  generation: ({ template }) => template,
  check: ({ template = {} }, problems) => checkTemplate(template, 'template', problems),
}

const volume: Strategy<PersistentVolume> = {
  firstStatus: (_object, context) => ({
    phase: 'Pending',
    lastPhaseTransitionTime: timestamp(context.now()),
  }),
}

const counted: Strategy<KubeObject> = { generation: specOf }

export const builtInStrategies: Record<string, Strategy<KubeObject>> = {
  ClusterRole: role,
  ClusterRoleBinding: binding,
  ConfigMap: configMap,
  ControllerRevision: controllerRevision,
  CronJob: cronJob,
  CSIDriver: {
    check: (driver) =>
      checkNotGated(
        valueAt(driver, ['spec', 'nodeAllocatableUpdatePeriodSeconds']),
        "a driver's nodeAllocatableUpdatePeriodSeconds",
      ),
  },
  CustomResourceDefinition: crd,
  DaemonSet: daemonSet,
  Deployment: deployment,
  EndpointSlice: { generation: (slice) => ({ ...slice, metadata: slice.metadata.labels }) },
  Event: event,
  FlowSchema: counted,
  HorizontalPodAutoscaler: autoscaler,
  Ingress: ingress,
  IngressClass: counted,
  Job: job,
  Lease: lease,
  MutatingWebhookConfiguration: webhookConfiguration,
  Namespace: namespace,
  NetworkPolicy: networkPolicy,
  Node: {
    firstStatus: (node) => fieldOf(node, 'status'),
    check: (node) => checkNotGated(valueAt(node, ['spec', 'configSource']), "a node's configSource"),
  },
  PersistentVolume: volume,
  PersistentVolumeClaim: claim,
  Pod: pod,
  PodDisruptionBudget: disruptionBudget,
  PodTemplate: podTemplate,
  PriorityClass: counted,
  PriorityLevelConfiguration: counted,
  ReplicaSet: replicaSet,
  ReplicationController: counted,
  ResourceQuota: quota,
  Role: role,
  RoleBinding: binding,
  Secret: secret,
  Service: service,
  ServiceAccount: serviceAccount,
  StatefulSet: statefulSet,
  ValidatingAdmissionPolicy: counted,
  ValidatingAdmissionPolicyBinding: counted,
  ValidatingWebhookConfiguration: webhookConfiguration,
}
