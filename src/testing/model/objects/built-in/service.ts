// A Service, in a cluster with IPv4 only. The server gives it an address and node ports before it validates it.
import { equal } from '../../../../kube/json.js'
import { keyOf } from '../../../../kube/kind.js'
import { Service } from '../../../../kube/kinds.js'
import { invalid, Problems } from '../errors.js'
import { checkLabels } from '../metadata.js'
import { checkName, dnsLabel, dnsSubdomain, serviceName } from '../names.js'
import type { Strategy } from '../strategy.js'
import { NotModelled, type WriteContext } from '../types.js'
import { checkAddress, checkCidr, checkOneOf, checkPort } from './checks.js'
import { isReachedFromOutside } from './defaults.js'

type Spec = NonNullable<Service['spec']>

const hasAddress = ({ type }: Spec): boolean => type !== 'ExternalName'
const hasNodePorts = ({ type }: Spec): boolean => type === 'NodePort' || type === 'LoadBalancer'
const hasHealthCheck = (spec: Spec): boolean =>
  spec.type === 'LoadBalancer' && spec.externalTrafficPolicy === 'Local'
const nodePortsOf = (spec: Spec): number[] => spec.ports?.flatMap(({ nodePort }) => nodePort ?? []) ?? []

/** What was allocated stays though an update leaves it out, and goes when the type has no more use for it. */
function carriedOver(given: Spec, before: Spec): Spec {
  const spec = { ...given }
  const drop = (name: keyof Spec): void => {
    if (equal(spec[name], before[name])) delete spec[name]
  }
  if (hasAddress(before) && hasAddress(spec)) {
    spec.clusterIP ??= before.clusterIP
    spec.clusterIPs ??= before.clusterIPs
    if (spec.clusterIP && spec.clusterIP !== before.clusterIP && equal(spec.clusterIPs, before.clusterIPs))
      spec.clusterIPs = [spec.clusterIP]
  } else if (hasAddress(before)) {
    if (!spec.clusterIP) drop('clusterIPs')
    for (const name of [
      'clusterIP',
      'clusterIPs',
      'ipFamilies',
      'ipFamilyPolicy',
      'internalTrafficPolicy',
    ] as const)
      drop(name)
  }
  const stated = nodePortsOf(spec)
  if (hasNodePorts(before) && hasNodePorts(spec)) {
    spec.ports &&= spec.ports.map((port) => {
      const held = before.ports?.findLast(({ name }) => name === port.name)?.nodePort
      return port.nodePort || !held || stated.includes(held) ? port : { ...port, nodePort: held }
    })
  } else if (hasNodePorts(before) && stated.every((port) => nodePortsOf(before).includes(port)))
    spec.ports &&= spec.ports.map((port) => ({ ...port, nodePort: undefined }))
  if (hasHealthCheck(before) && hasHealthCheck(spec)) spec.healthCheckNodePort ??= before.healthCheckNodePort
  else if (hasHealthCheck(before)) drop('healthCheckNodePort')
  if (before.type === 'LoadBalancer' && spec.type !== 'LoadBalancer')
    for (const name of ['allocateLoadBalancerNodePorts', 'loadBalancerClass'] as const) drop(name)
  if (isReachedFromOutside(before) && !isReachedFromOutside(spec)) drop('externalTrafficPolicy')
  return spec
}

/** Hands out what no other Service has. */
class Allocator {
  readonly #taken = new Set<unknown>()

  constructor(
    private readonly service: Service,
    private readonly context: WriteContext,
    before: Spec | undefined,
  ) {
    for (const other of context.list?.('services') ?? []) {
      const spec = other.spec as Spec
      if (before && keyOf(other.metadata) === keyOf(service.metadata)) continue
      for (const each of [spec.clusterIP, spec.healthCheckNodePort, ...nodePortsOf(spec)])
        this.#taken.add(each)
    }
  }

  address(wanted: string | undefined): string {
    if (!wanted) return this.#free(65_000, (index) => `10.96.${1 + (index >> 8)}.${index & 255}`)
    const why = this.#taken.has(wanted)
      ? 'provided IP is already allocated'
      : !wanted.startsWith('10.96.') && 'the provided network does not match the current range'
    return why ? this.#refuse('spec.clusterIPs', [wanted], `failed to allocate IP ${wanted}: ${why}`) : wanted
  }

  port(wanted: number | undefined, field: string): number {
    if (wanted && this.#taken.has(wanted)) this.#refuse(field, wanted, 'provided port is already allocated')
    if (wanted && (wanted < 30_000 || wanted > 32_767))
      this.#refuse(
        field,
        wanted,
        'provided port is not in the valid range. The range of valid ports is 30000-32767',
      )
    return wanted ?? this.#free(2682, (index) => 30_086 + index)
  }

  #free<T>(size: number, valueAt: (index: number) => T): T {
    const start = Math.floor(this.context.random() * size)
    for (let step = 0; step < size; step++) {
      const value = valueAt((start + step) % size)
      if (this.#taken.has(value)) continue
      this.#taken.add(value)
      return value
    }
    throw new NotModelled('a cluster that has no address or node port left for a Service')
  }

  #refuse(field: string, value: unknown, detail: string): never {
    const problems = new Problems()
    problems.invalid(field, value, detail)
    throw invalid(Service, this.service.metadata.name, problems.causes)
  }
}

function allocated(object: Service, before: Spec | undefined, context: WriteContext): Service {
  if (!object.spec || object.spec === before) return object
  const spec = before ? carriedOver(object.spec, before) : { ...object.spec }
  if (spec.clusterIP) spec.clusterIPs ??= [spec.clusterIP]
  if (!hasAddress(spec)) return { ...object, spec }
  const takesAnyFamily = spec.clusterIP === 'None' && !spec.selector
  spec.ipFamilyPolicy ??= before?.ipFamilyPolicy ?? (takesAnyFamily ? 'RequireDualStack' : 'SingleStack')
  spec.ipFamilies ??= takesAnyFamily && spec.ipFamilyPolicy !== 'SingleStack' ? ['IPv4', 'IPv6'] : ['IPv4']
  const early = new Problems()
  if (spec.clusterIP && spec.clusterIP !== 'None') checkAddress(spec.clusterIP, 'spec.clusterIPs[0]', early)
  if (!takesAnyFamily) checkSingleStack(spec, early)
  if (early.causes.length > 0) throw invalid(Service, object.metadata.name, early.causes)

  const allocator = new Allocator(object, context, before)
  if (spec.clusterIP !== 'None' && !before?.clusterIP)
    spec.clusterIPs = [(spec.clusterIP = allocator.address(spec.clusterIP))]
  if (hasNodePorts(spec)) {
    const byPort = new Map<number, number>()
    spec.ports &&= spec.ports.map((port, index) => {
      if (!port.nodePort && spec.allocateLoadBalancerNodePorts === false) return port
      // In a new Service, the protocols of one port share a node port.
      const nodePort = allocator.port(port.nodePort, `spec.ports[${index}].nodePort`)
      if (!before && !byPort.has(port.port)) byPort.set(port.port, nodePort)
      return { ...port, nodePort: port.nodePort ?? byPort.get(port.port) ?? nodePort }
    })
  }
  if (hasHealthCheck(spec))
    spec.healthCheckNodePort = allocator.port(spec.healthCheckNodePort, 'spec.healthCheckNodePort')
  return { ...object, spec }
}

function checkSingleStack({ ipFamilyPolicy, ipFamilies = [] }: Spec, problems: Problems): void {
  if (ipFamilyPolicy === 'RequireDualStack')
    problems.invalid(
      'spec.ipFamilyPolicy',
      ipFamilyPolicy,
      'this cluster is not configured for dual-stack services',
    )
  const index = ipFamilies.indexOf('IPv6')
  if (index >= 0) problems.invalid(`spec.ipFamilies[${index}]`, 'IPv6', 'not configured on this cluster')
}

function checkPorts({ ports = [], type }: Spec, problems: Problems): void {
  const seen = new Set<string>()
  const isRepeated = (key: string): boolean => seen.size === seen.add(key).size
  ports.forEach((each, index) => {
    const { name, port, protocol, targetPort, nodePort } = each
    const field = `spec.ports[${index}]`
    if (name) checkName(name, dnsLabel, `${field}.name`, problems)
    else if (ports.length > 1) problems.required(`${field}.name`)
    if (name && isRepeated(name)) problems.duplicate(`${field}.name`, name)
    checkPort(port, `${field}.port`, problems)
    checkPort(targetPort, `${field}.targetPort`, problems)
    if (nodePort && type === 'ClusterIP')
      problems.forbidden(`${field}.nodePort`, "may not be used when `type` is 'ClusterIP'")
    if (nodePort && isRepeated(`node ${nodePort}/${protocol}`))
      problems.duplicate(`${field}.nodePort`, nodePort)
    if (isRepeated(`${port}/${protocol}`)) problems.duplicate(field, each)
  })
}

function checkLoadBalancer(spec: Spec, problems: Problems): void {
  const given = {
    allocateLoadBalancerNodePorts: spec.allocateLoadBalancerNodePorts,
    loadBalancerClass: spec.loadBalancerClass,
    LoadBalancerSourceRanges: spec.loadBalancerSourceRanges,
  }
  for (const [name, value] of Object.entries(given))
    if (value !== undefined && spec.type !== 'LoadBalancer')
      problems.forbidden(`spec.${name}`, "may only be used when `type` is 'LoadBalancer'")
  spec.loadBalancerSourceRanges?.forEach((range, index) =>
    checkCidr(range.trim(), `spec.LoadBalancerSourceRanges[${index}]`, problems),
  )
  if (spec.healthCheckNodePort && !hasHealthCheck(spec))
    problems.invalid(
      'spec.healthCheckNodePort',
      spec.healthCheckNodePort,
      "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'",
    )
}

export const service: Strategy<Service> = {
  nameRule: serviceName,
  create: (object, context) => allocated(object, undefined, context),
  update(object, current, context) {
    const next = allocated(object, current.spec, context)
    return next.spec?.type === 'LoadBalancer' || current.spec?.type !== 'LoadBalancer'
      ? next
      : { ...next, status: { ...next.status, loadBalancer: {} } }
  },
  check({ spec }, problems, current) {
    if (!spec || spec === current?.spec) return
    const isHeadless = spec.clusterIP === 'None'
    if (!spec.ports && !isHeadless && hasAddress(spec)) problems.required('spec.ports')
    if (isHeadless && hasNodePorts(spec))
      problems.invalid('spec.clusterIPs[0]', 'None', `may not be set to 'None' for ${spec.type} services`)
    if (!hasAddress(spec)) {
      for (const name of ['clusterIPs', 'ipFamilies', 'ipFamilyPolicy'] as const)
        if (spec[name]) problems.forbidden(`spec.${name}`, 'may not be set for ExternalName services')
      if (spec.externalName)
        checkName(spec.externalName.replace(/\.$/, ''), dnsSubdomain, 'spec.externalName', problems)
      else problems.required('spec.externalName')
    }
    checkPorts(spec, problems)
    checkLabels(spec.selector, 'spec.selector', problems)
    if (spec.externalTrafficPolicy && !isReachedFromOutside(spec))
      problems.invalid(
        'spec.externalTrafficPolicy',
        spec.externalTrafficPolicy,
        'may only be set for externally-accessible services',
      )
    if (Number(spec.clusterIPs?.filter((ip) => !ip.includes(':')).length) > 1)
      problems.invalid(
        'spec.clusterIPs',
        spec.clusterIPs,
        'may specify no more than one IP for each IP family',
      )
    checkLoadBalancer(spec, problems)
    spec.externalIPs?.forEach((ip, index) => checkAddress(ip, `spec.externalIPs[${index}]`, problems))
    checkOneOf(
      spec.trafficDistribution,
      ['PreferClose', 'PreferSameZone', 'PreferSameNode'],
      'spec.trafficDistribution',
      problems,
    )
    if (current?.spec?.clusterIP && hasAddress(spec) && spec.clusterIP !== current.spec.clusterIP)
      problems.invalid('spec.clusterIPs[0]', spec.clusterIPs, 'may not change once set')
  },
  checkStatus({ spec, status }, problems) {
    if (status?.loadBalancer?.ingress && spec?.type !== 'LoadBalancer')
      problems.forbidden('status.loadBalancer.ingress', "may only be used when `spec.type` is 'LoadBalancer'")
  },
}
