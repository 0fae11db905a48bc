// The common mistakes in the spec of a pod or of a template.
import type * as k8s from '@kubernetes/client-node/dist/gen/models/all.js'
import { isFields } from '../../../../kube/json.js'
import type { Wire } from '../../../../kube/wire.js'
import type { Problems } from '../errors.js'
import { checkAnnotations, checkLabels } from '../metadata.js'
import { checkName, configKey, dnsLabel, dnsSubdomain, portName, qualifiedName } from '../names.js'
import { amountOf, checkNotNegative, checkPort } from './checks.js'

export type PodSpec = Wire<k8s.V1PodSpec>
export type Template = Wire<k8s.V1PodTemplateSpec>
type Container = Wire<k8s.V1Container>

const probes = ['livenessProbe', 'readinessProbe', 'startupProbe'] as const

export function checkTemplate({ metadata, spec }: Template, field: string, problems: Problems): void {
  checkLabels(metadata?.labels, `${field}.labels`, problems)
  checkAnnotations(metadata?.annotations, `${field}.annotations`, problems)
  if (spec) checkPodSpec(spec, `${field}.spec`, problems)
  if (spec?.ephemeralContainers)
    problems.forbidden(
      `${field}.spec.ephemeralContainers`,
      'ephemeral containers not allowed in pod template',
    )
}

export function checkPodSpec(spec: PodSpec, field: string, problems: Problems): void {
  const volumes = checkVolumes(spec.volumes ?? [], `${field}.volumes`, problems)
  if (!spec.containers) problems.required(`${field}.containers`)
  const names = new Set<string>()
  for (const list of ['containers', 'initContainers'] as const) {
    spec[list]?.forEach((container, index) => {
      const path = `${field}.${list}[${index}]`
      checkContainer(container, volumes, path, problems)
      if (list === 'initContainers' && container.restartPolicy !== 'Always') {
        for (const name of [...probes, 'lifecycle'] as const)
          if (container[name])
            problems.forbidden(
              `${path}.${name}`,
              'may not be set for init containers without restartPolicy=Always',
            )
      } else
        for (const name of probes)
          if (container[name])
            checkProbe(container[name], name !== 'readinessProbe', `${path}.${name}`, problems)
      if (names.has(container.name)) problems.duplicate(`${path}.name`, container.name)
      names.add(container.name)
    })
  }
  checkLabels(spec.nodeSelector, `${field}.nodeSelector`, problems)
  for (const name of ['serviceAccountName', 'nodeName', 'priorityClassName', 'runtimeClassName'] as const)
    if (spec[name]) checkName(spec[name], dnsSubdomain, `${field}.${name}`, problems)
  for (const name of ['hostname', 'subdomain'] as const)
    if (spec[name]) checkName(spec[name], dnsLabel, `${field}.${name}`, problems)
  spec.tolerations?.forEach(({ key, operator = '', value }, index) => {
    const path = `${field}.tolerations[${index}]`
    if (key) checkName(key, qualifiedName, `${path}.key`, problems)
    else if (operator !== 'Exists')
      problems.invalid(
        `${path}.operator`,
        operator,
        'operator must be Exists when `key` is empty, which means "match all values and all keys"',
      )
    if (operator === 'Exists' && value)
      problems.invalid(`${path}.operator`, value, "value must be empty when `operator` is 'Exists'")
  })
  const deadline = spec.activeDeadlineSeconds ?? 1
  if (deadline < 1 || deadline >= 2 ** 31)
    problems.invalid(
      `${field}.activeDeadlineSeconds`,
      deadline,
      'must be between 1 and 2147483647, inclusive',
    )
}

/** Returns the names of the volumes that are valid. */
function checkVolumes(volumes: Wire<k8s.V1Volume>[], field: string, problems: Problems): Set<string> {
  const names = new Set<string>()
  volumes.forEach((volume, index) => {
    const [path, found] = [`${field}[${index}]`, problems.causes.length]
    const sources = Object.entries(volume).flatMap(([name, source]) => (isFields(source) ? name : []))
    const [source, ...more] = sources.sort((a, b) => rankOf(a) - rankOf(b))
    for (const name of more) problems.forbidden(`${path}.${name}`, 'may not specify more than 1 volume type')
    if (source === 'configMap' && !volume.configMap?.name) problems.required(`${path}.configMap.name`)
    if (source === 'secret' && !volume.secret?.secretName) problems.required(`${path}.secret.secretName`)
    if (source === 'hostPath' && !volume.hostPath?.path) problems.required(`${path}.hostPath.path`)
    if (source === 'persistentVolumeClaim' && !volume.persistentVolumeClaim?.claimName)
      problems.required(`${path}.persistentVolumeClaim.claimName`)
    if (volume.name) checkName(volume.name, dnsLabel, `${path}.name`, problems)
    else problems.required(`${path}.name`)
    if (names.has(volume.name)) problems.duplicate(`${path}.name`, volume.name)
    if (problems.causes.length === found) names.add(volume.name)
  })
  return names
}

/** Of several sources, the server takes the first in this order, and refuses the others. */
const sourceOrder = [
  'emptyDir',
  'hostPath',
  'secret',
  'nfs',
  'persistentVolumeClaim',
  'downwardAPI',
  'configMap',
  'projected',
]
const rankOf = (source: string): number =>
  sourceOrder.includes(source) ? sourceOrder.indexOf(source) : sourceOrder.length

function checkContainer(container: Container, volumes: Set<string>, field: string, problems: Problems): void {
  if (container.name) checkName(container.name, dnsLabel, `${field}.name`, problems)
  else problems.required(`${field}.name`)
  if (!container.image) problems.required(`${field}.image`)
  checkPorts(container.ports ?? [], `${field}.ports`, problems)
  container.env?.forEach((variable, index) => checkVariable(variable, `${field}.env[${index}]`, problems))
  const mountPaths = new Set<string>()
  container.volumeMounts?.forEach(({ name, mountPath }, index) => {
    const path = `${field}.volumeMounts[${index}]`
    if (!name) problems.required(`${path}.name`)
    if (!volumes.has(name)) problems.notFound(`${path}.name`, name)
    if (!mountPath) problems.required(`${path}.mountPath`)
    if (mountPaths.has(mountPath)) problems.invalid(`${path}.mountPath`, mountPath, 'must be unique')
    mountPaths.add(mountPath)
  })
  checkResources(container.resources ?? {}, `${field}.resources`, problems)
}

function checkPorts(ports: Wire<k8s.V1ContainerPort>[], field: string, problems: Problems): void {
  const names = new Set<string>()
  ports.forEach(({ name, containerPort, hostPort }, index) => {
    const path = `${field}[${index}]`
    if (name && names.has(name)) problems.duplicate(`${path}.name`, name)
    else if (name) checkName(name, portName, `${path}.name`, problems)
    if (name && portName(name).length === 0) names.add(name)
    if (containerPort) checkPort(containerPort, `${path}.containerPort`, problems)
    else problems.required(`${path}.containerPort`)
    checkPort(hostPort, `${path}.hostPort`, problems)
  })
}

function checkVariable(
  { name, value, valueFrom }: Wire<k8s.V1EnvVar>,
  field: string,
  problems: Problems,
): void {
  if (!name) problems.required(`${field}.name`)
  else if (/[^ -<>-~]/.test(name))
    problems.invalid(
      `${field}.name`,
      name,
      "a valid environment variable name must consist only of printable ASCII characters other than '='",
    )
  if (!valueFrom) return
  const path = `${field}.valueFrom`
  for (const source of ['configMapKeyRef', 'secretKeyRef'] as const) {
    const reference = valueFrom[source]
    if (!reference) continue
    checkName(reference.name ?? '', dnsSubdomain, `${path}.${source}.name`, problems)
    if (reference.key) checkName(reference.key, configKey, `${path}.${source}.key`, problems)
    else problems.required(`${path}.${source}.key`)
  }
  if (valueFrom.fieldRef?.fieldPath === '') problems.required(`${path}.fieldRef.fieldPath`)
  const sources = Object.keys(valueFrom).length
  if (sources === 0)
    problems.invalid(
      path,
      '',
      'must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`',
    )
  else if (value) problems.invalid(path, '', 'may not be specified when `value` is not empty')
  else if (sources > 1) problems.invalid(path, '', 'may not have more than one field specified at a time')
}

function checkResources(
  { limits = {}, requests = {} }: Wire<k8s.V1ResourceRequirements>,
  field: string,
  problems: Problems,
): void {
  for (const [list, amounts] of Object.entries({ limits, requests })) {
    for (const [name, amount] of Object.entries(amounts)) {
      const path = `${field}.${list}[${name}]`
      checkName(name, qualifiedName, path, problems)
      if (!/\/|^(cpu|memory|ephemeral-storage)$|^hugepages-/.test(name)) {
        problems.invalid(path, name, 'must be a standard resource type or fully qualified')
        problems.invalid(path, name, 'must be a standard resource for containers')
      }
      if (amount.startsWith('-')) problems.invalid(path, amount, 'must be greater than or equal to 0')
    }
  }
  for (const [name, request] of Object.entries(requests)) {
    const limit = limits[name]
    const mustEqual = /^hugepages-|(?<!kubernetes\.io)\//.test(name)
    if (limit === undefined) {
      if (mustEqual)
        problems.required(`${field}.limits`, 'Limit must be set for non overcommitable resources')
    } else if (mustEqual ? amountOf(request) !== amountOf(limit) : amountOf(request) > amountOf(limit))
      problems.invalid(
        `${field}.requests`,
        request,
        `must be ${mustEqual ? '' : 'less than or '}equal to ${name} limit of ${limit}`,
      )
  }
}

function checkProbe(
  probe: Wire<k8s.V1Probe>,
  succeedsOnce: boolean,
  field: string,
  problems: Problems,
): void {
  const [handler, ...more] = (['exec', 'httpGet', 'tcpSocket', 'grpc'] as const).filter((name) => probe[name])
  if (!handler) problems.required(field, 'must specify a handler type')
  else if (handler !== 'exec') checkPort(probe[handler]?.port, `${field}.${handler}.port`, problems)
  else if (!probe.exec?.command) problems.required(`${field}.exec.command`)
  for (const name of more) problems.forbidden(`${field}.${name}`, 'may not specify more than 1 handler type')
  checkNotNegative(
    probe,
    ['initialDelaySeconds', 'timeoutSeconds', 'periodSeconds', 'successThreshold', 'failureThreshold'],
    field,
    problems,
  )
  if (succeedsOnce && probe.successThreshold !== 1)
    problems.invalid(`${field}.successThreshold`, probe.successThreshold, 'must be 1')
}
