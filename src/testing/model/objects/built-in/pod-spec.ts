// The common mistakes in the spec of a pod or of a template.
import type * as k8s from '@kubernetes/client-node/dist/gen/models/all.js'
import type { Wire } from '../../../../kube/wire.js'
import type { Problems } from '../errors.js'
import { checkAnnotations, checkLabels } from '../metadata.js'
import { checkName, dnsLabel, dnsSubdomain, portName, qualifiedName } from '../names.js'
import { NotModelled } from '../types.js'
import { amountOf, checkAddress, checkNotGated, checkNotNegative, checkOneOf, checkPort } from './checks.js'
import { checkScheduling } from './scheduling.js'
import { checkEnvironment } from './variables.js'
import { checkVolumes } from './volumes.js'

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
      if (list === 'containers')
        checkNotGated(container.restartPolicy, 'the restartPolicy of a main container')
      container.resources?.claims?.forEach(({ name }, at) => {
        if (!spec.resourceClaims?.some((claim) => claim.name === name))
          problems.notFound(`${path}.resources.claims[${at}]`, name)
      })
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
  spec.tolerations?.forEach(({ key, operator = '', value, effect = '', tolerationSeconds }, index) => {
    const path = `${field}.tolerations[${index}]`
    if (key) checkName(key, qualifiedName, `${path}.key`, problems)
    else if (operator !== 'Exists')
      problems.invalid(
        `${path}.operator`,
        operator,
        'operator must be Exists when `key` is empty, which means "match all values and all keys"',
      )
    if (tolerationSeconds !== undefined && effect !== 'NoExecute')
      problems.invalid(`${path}.effect`, effect, "effect must be 'NoExecute' when `tolerationSeconds` is set")
    if (operator === 'Exists' && value)
      problems.invalid(`${path}.operator`, value, "value must be empty when `operator` is 'Exists'")
  })
  checkScheduling(spec, field, problems)
  checkNetwork(spec, field, problems)
  checkSecurity(spec.securityContext, `${field}.securityContext`, problems)
  if (spec.securityContext?.seLinuxChangePolicy !== 'Recursive')
    checkNotGated(spec.securityContext?.seLinuxChangePolicy, 'a seLinuxChangePolicy other than Recursive')
  checkOneOf(spec.os?.name, ['linux', 'windows'], `${field}.os`, problems)
  spec.resourceClaims?.forEach((claim, index) => {
    if (!claim.resourceClaimName && !claim.resourceClaimTemplateName)
      problems.invalid(
        `${field}.resourceClaims[${index}]`,
        claim,
        'must specify one of: `resourceClaimName`, `resourceClaimTemplateName`',
      )
  })
  const deadline = spec.activeDeadlineSeconds ?? 1
  if (deadline < 1 || deadline >= 2 ** 31)
    problems.invalid(
      `${field}.activeDeadlineSeconds`,
      deadline,
      'must be between 1 and 2147483647, inclusive',
    )
}

function checkNetwork(
  { dnsConfig, hostAliases, hostnameOverride }: PodSpec,
  field: string,
  problems: Problems,
): void {
  checkNotGated(hostnameOverride, "a pod's hostnameOverride")
  dnsConfig?.nameservers?.forEach((ip, index) =>
    checkAddress(ip, `${field}.dnsConfig.nameservers[${index}]`, problems),
  )
  dnsConfig?.options?.forEach(({ name }, index) => {
    if (!name) problems.required(`${field}.dnsConfig.options[${index}]`, 'must not be empty')
  })
  hostAliases?.forEach(({ ip }, index) => checkAddress(ip, `${field}.hostAliases[${index}].ip`, problems))
}

function checkContainer(container: Container, volumes: Set<string>, field: string, problems: Problems): void {
  if (container.name) checkName(container.name, dnsLabel, `${field}.name`, problems)
  else problems.required(`${field}.name`)
  if (!container.image) problems.required(`${field}.image`)
  checkPorts(container.ports ?? [], `${field}.ports`, problems)
  checkEnvironment(container, field, problems)
  const mountPaths = new Set<string>()
  container.volumeMounts?.forEach(({ name, mountPath }, index) => {
    const path = `${field}.volumeMounts[${index}]`
    if (!name) problems.required(`${path}.name`)
    if (!volumes.has(name)) problems.notFound(`${path}.name`, name)
    if (!mountPath) problems.required(`${path}.mountPath`)
    if (mountPaths.has(mountPath)) problems.invalid(`${path}.mountPath`, mountPath, 'must be unique')
    mountPaths.add(mountPath)
  })
  container.volumeDevices?.forEach(({ name }, index) => {
    if (!volumes.has(name)) problems.notFound(`${field}.volumeDevices[${index}].name`, name)
  })
  checkResources(container.resources ?? {}, `${field}.resources`, problems)
  for (const { resourceName, restartPolicy } of container.resizePolicy ?? []) {
    checkOneOf(resourceName, ['cpu', 'memory'], `${field}.resizePolicy`, problems)
    checkOneOf(restartPolicy, ['NotRequired', 'RestartContainer'], `${field}.resizePolicy`, problems)
  }
  for (const name of ['postStart', 'preStop'] as const) {
    const handler = container.lifecycle?.[name]
    if (handler) checkHandler(handler, `${field}.lifecycle.${name}`, problems)
  }
  checkNotGated(container.lifecycle?.stopSignal, "a container's stopSignal")
  checkNotGated(container.restartPolicyRules, "a container's restartPolicyRules")
  checkSecurity(container.securityContext, `${field}.securityContext`, problems)
}

function checkSecurity(context: Wire<k8s.V1SecurityContext> = {}, field: string, problems: Problems): void {
  for (const [name, title] of [
    ['appArmorProfile', 'AppArmor'],
    ['seccompProfile', 'seccomp'],
  ] as const)
    if (context[name]?.type === 'Localhost' && context[name].localhostProfile === undefined)
      problems.required(`${field}.${name}.localhostProfile`, `must be set when ${title} type is Localhost`)
  if (context.privileged && context.allowPrivilegeEscalation === false)
    problems.invalid(
      field,
      context,
      'cannot set `allowPrivilegeEscalation` to false and `privileged` to true',
    )
  if (context.windowsOptions?.hostProcess) throw new NotModelled('a Windows host process')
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

function checkHandler(
  given: Wire<k8s.V1Probe & k8s.V1LifecycleHandler>,
  field: string,
  problems: Problems,
): void {
  const [handler, ...more] = (['exec', 'httpGet', 'tcpSocket', 'grpc', 'sleep'] as const).filter(
    (name) => given[name],
  )
  if (!handler) problems.required(field, 'must specify a handler type')
  else if (handler === 'exec') {
    if (!given.exec?.command) problems.required(`${field}.exec.command`)
  } else if (handler !== 'sleep') checkPort(given[handler]?.port, `${field}.${handler}.port`, problems)
  for (const name of more) problems.forbidden(`${field}.${name}`, 'may not specify more than 1 handler type')
}

function checkProbe(
  probe: Wire<k8s.V1Probe>,
  succeedsOnce: boolean,
  field: string,
  problems: Problems,
): void {
  checkHandler(probe, field, problems)
  checkNotNegative(
    probe,
    ['initialDelaySeconds', 'timeoutSeconds', 'periodSeconds', 'successThreshold', 'failureThreshold'],
    field,
    problems,
  )
  if (succeedsOnce && probe.successThreshold !== 1)
    problems.invalid(`${field}.successThreshold`, probe.successThreshold, 'must be 1')
}
