import { equal } from '../../../../kube/json.js'
import type {
  ConfigMap,
  Namespace,
  PersistentVolumeClaim,
  ResourceQuota,
  Secret,
  ServiceAccount,
} from '../../../../kube/kinds.js'
import type { Problems } from '../errors.js'
import { configKey, dnsLabel } from '../names.js'
import type { Strategy } from '../strategy.js'
import { amountOf, checkImmutable, checkOneOf } from './checks.js'

const mostDataBytes = 2 ** 20

/** Checks the keys of a ConfigMap's or a Secret's data, and returns its size. */
function checkData(
  data: Record<string, string> = {},
  encoding: BufferEncoding,
  field: string,
  problems: Problems,
): number {
  let bytes = 0
  for (const [key, value] of Object.entries(data)) {
    for (const problem of configKey(key)) problems.invalid(`${field}[${key}]`, key, problem)
    bytes += Buffer.byteLength(value, encoding)
  }
  return bytes
}

function checkFrozen<T extends { immutable?: boolean }>(
  object: T,
  current: T | undefined,
  names: (keyof T & string)[],
  problems: Problems,
): void {
  for (const name of current?.immutable ? ['immutable' as const, ...names] : [])
    if (!equal(object[name], current?.[name]))
      problems.forbidden(name, 'field is immutable when `immutable` is set')
}

export const configMap: Strategy<ConfigMap> = {
  check(object, problems, current) {
    const { data = {}, binaryData } = object
    checkFrozen(object, current, ['data', 'binaryData'], problems)
    for (const key in binaryData)
      if (Object.hasOwn(data, key))
        problems.invalid(`data[${key}]`, key, 'duplicate of key present in binaryData')
    const bytes =
      checkData(data, 'utf8', 'data', problems) + checkData(binaryData, 'base64', 'binaryData', problems)
    if (bytes > mostDataBytes) problems.tooLong('[]', mostDataBytes)
  },
}

const requiredKeys = new Map([
  ['kubernetes.io/tls', ['tls.crt', 'tls.key']],
  ['kubernetes.io/ssh-auth', ['ssh-privatekey']],
  ['kubernetes.io/dockercfg', ['.dockercfg']],
  ['kubernetes.io/dockerconfigjson', ['.dockerconfigjson']],
  ['kubernetes.io/basic-auth', ['username', 'password']],
])

function isJsonObject(text: string): boolean {
  try {
    const value: unknown = JSON.parse(text)
    return typeof value === 'object' && !Array.isArray(value)
  } catch {
    return false
  }
}

export const secret: Strategy<Secret> = {
  check(object, problems, current) {
    const { type = '', data, metadata } = object
    if (current) checkImmutable(type, current.type, 'type', problems)
    checkFrozen(object, current, ['data'], problems)
    if (checkData(data, 'base64', 'data', problems) > mostDataBytes) problems.tooLong('data', mostDataBytes)
    const missing = requiredKeys.get(type)?.filter((key) => data?.[key] === undefined) ?? []
    if (type !== 'kubernetes.io/basic-auth' || missing.length === 2)
      for (const key of missing) problems.required(`data[${key}]`)
    for (const key of type.startsWith('kubernetes.io/docker') ? (requiredKeys.get(type) ?? []) : []) {
      const config = data?.[key]
      if (config !== undefined && !isJsonObject(Buffer.from(config, 'base64').toString()))
        problems.invalid(`data[${key}]`, '<secret contents redacted>', 'must be a JSON object')
    }
    const account = 'kubernetes.io/service-account.name'
    if (type === 'kubernetes.io/service-account-token' && !metadata.annotations?.[account])
      problems.required(`metadata.annotations[${account}]`)
  },
}

const withSecretNames = (account: ServiceAccount): ServiceAccount =>
  account.secrets?.some((each) => Object.keys(each).some((field) => field !== 'name'))
    ? { ...account, secrets: account.secrets.map(({ name }) => (name ? { name } : {})) }
    : account

export const serviceAccount: Strategy<ServiceAccount> = { create: withSecretNames, update: withSecretNames }

export const namespace: Strategy<Namespace> = {
  nameRule: dnsLabel,
  create: (object) => ({
    ...object,
    // A name may have been generated since the defaults were set.
    metadata: {
      ...object.metadata,
      labels: { ...object.metadata.labels, 'kubernetes.io/metadata.name': object.metadata.name },
    },
    spec: { finalizers: [...new Set([...(object.spec?.finalizers ?? []), 'kubernetes'])] },
  }),
  update: (object, { spec }, _context, subresource) =>
    subresource === 'finalize' ? object : { ...object, spec },
  check({ spec }, problems) {
    for (const name of spec?.finalizers ?? [])
      if (!/\/|^(kubernetes|orphan|foregroundDeletion)$/.test(name))
        problems.invalid(
          'spec.finalizers',
          name,
          'name is neither a standard finalizer name nor is it fully qualified',
        )
  },
  checkStatus({ metadata: { deletionTimestamp }, status }, problems) {
    const wanted = deletionTimestamp ? 'Terminating' : 'Active'
    if (status?.phase !== wanted)
      problems.invalid(
        'status.Phase',
        status?.phase,
        `may only be '${wanted}' if \`deletionTimestamp\` is ${deletionTimestamp ? 'not ' : ''}empty`,
      )
  },
}

function checkClaimUpdate(
  { spec = {} }: PersistentVolumeClaim,
  { spec: before = {}, status }: PersistentVolumeClaim,
  problems: Problems,
): void {
  const size = spec.resources?.requests?.storage
  const allowed = {
    ...before,
    volumeName: before.volumeName ?? spec.volumeName,
    storageClassName: before.storageClassName ?? spec.storageClassName,
    ...(status?.phase === 'Bound' && {
      resources: { ...before.resources, requests: { ...before.resources?.requests, storage: size } },
      volumeAttributesClassName: spec.volumeAttributesClassName,
    }),
  }
  if (!equal(spec, allowed))
    problems.forbidden(
      'spec',
      'spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims',
    )
  const amount = amountOf(size ?? '0')
  if (
    amount < amountOf(before.resources?.requests?.storage ?? '0') &&
    amount <= amountOf(status?.capacity?.storage ?? '0')
  )
    problems.forbidden('spec.resources.requests.storage', 'field can not be less than status.capacity')
  checkImmutable(spec.volumeMode, before.volumeMode, 'volumeMode', problems)
}

const knownModes = ['ReadOnlyMany', 'ReadWriteMany', 'ReadWriteOnce', 'ReadWriteOncePod']

export function checkClaimSpec(spec: PersistentVolumeClaim['spec'], field: string, problems: Problems): void {
  const { accessModes, resources } = spec ?? {}
  const size = resources?.requests?.storage
  checkOneOf(spec?.volumeMode, ['Block', 'Filesystem'], `${field}.volumeMode`, problems)
  if (!accessModes) problems.required(`${field}.accessModes`, 'at least 1 access mode is required')
  for (const mode of accessModes ?? [])
    if (!knownModes.includes(mode)) problems.unsupported(`${field}.accessModes`, mode, knownModes)
  if (size === undefined) problems.required(`${field}.resources[storage]`)
  else if (amountOf(size) <= 0n)
    problems.invalid(`${field}.resources[storage]`, size, 'must be greater than zero')
}

export const claim: Strategy<PersistentVolumeClaim> = {
  storedWithout: (_, isNew) => (isNew ? ['status.phase'] : []),
  check(object, problems, current) {
    checkClaimSpec(object.spec, 'spec', problems)
    if (current && object.spec !== current.spec) checkClaimUpdate(object, current, problems)
  },
}

const standardQuota =
  /\/|^((requests|limits)\.)?(cpu|memory|ephemeral-storage)$|^(requests\.)?hugepages-|^(requests\.storage|pods|resourcequotas|services(\.nodeports|\.loadbalancers)?|replicationcontrollers|secrets|configmaps|persistentvolumeclaims)$/

export const quota: Strategy<ResourceQuota> = {
  check({ spec = {} }, problems, current) {
    for (const [name, amount] of Object.entries(spec.hard ?? {})) {
      const field = `spec.hard[${name}]`
      if (!standardQuota.test(name)) {
        problems.invalid(field, name, 'must be a standard resource type or fully qualified')
        problems.invalid(field, name, 'must be a standard resource for quota')
      }
      if (amount.startsWith('-')) problems.invalid(field, amount, 'must be greater than or equal to 0')
    }
    for (const { scopeName, operator } of spec.scopeSelector?.matchExpressions ?? [])
      if (/Terminating|BestEffort|CrossNamespace/.test(scopeName) && operator !== 'Exists')
        problems.invalid(
          'spec.scopeSelector.matchExpressions.operator',
          operator,
          `must be 'Exists' when scope is ${scopeName}`,
        )
    if (current)
      checkImmutable(spec.scopes?.toSorted(), current.spec?.scopes?.toSorted(), 'spec.scopes', problems)
  },
}
