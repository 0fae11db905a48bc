// The rules for a container's environment, and for what it may read of its own pod.
import type * as k8s from '@kubernetes/client-node/dist/gen/models/all.js'
import type { Wire } from '../../../../kube/wire.js'
import type { Problems } from '../errors.js'
import { checkName, configKey, dnsSubdomain } from '../names.js'
import { checkNotGated } from './checks.js'

export function checkEnvironment(
  { env, envFrom }: Wire<k8s.V1Container>,
  field: string,
  problems: Problems,
): void {
  env?.forEach((variable, index) => checkVariable(variable, `${field}.env[${index}]`, problems))
  envFrom?.forEach((source, index) => {
    const given = (['configMapRef', 'secretRef'] as const).filter((name) => source[name])
    for (const name of given)
      if (!source[name]?.name) problems.required(`${field}.envFrom[${index}].${name}.name`)
    if (given.length === 0)
      problems.invalid(`${field}.envFrom`, '', 'must specify one of: `configMapRef` or `secretRef`')
    if (given.length > 1)
      problems.invalid(`${field}.envFrom`, '', 'may not have more than one field specified at a time')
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
  const { fieldRef, resourceFieldRef, fileKeyRef } = valueFrom
  checkNotGated(fileKeyRef, "a variable's fileKeyRef")
  if (fieldRef) checkFieldRef(fieldRef, 'variable', `${path}.fieldRef`, problems)
  if (resourceFieldRef) checkResourceRef(resourceFieldRef, `${path}.resourceFieldRef`, problems)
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

const identity = ['metadata.name', 'metadata.namespace', 'metadata.uid']
const fieldPaths = {
  variable: [
    ...identity,
    'spec.nodeName',
    'spec.serviceAccountName',
    'status.hostIP',
    'status.hostIPs',
    'status.podIP',
    'status.podIPs',
  ],
  volume: ['metadata.annotations', 'metadata.labels', ...identity],
}
/** The server can read these too, and only then refuses them. */
const readable = [
  ...fieldPaths.variable,
  ...fieldPaths.volume,
  'spec.restartPolicy',
  'spec.schedulerName',
  'status.phase',
]

export function checkFieldRef(
  { apiVersion, fieldPath }: Wire<k8s.V1ObjectFieldSelector>,
  use: keyof typeof fieldPaths,
  field: string,
  problems: Problems,
): void {
  const [place, path] = [`${field}.fieldPath`, fieldPath === 'spec.host' ? 'spec.nodeName' : fieldPath]
  if (!path) problems.required(place)
  else if (apiVersion !== 'v1')
    problems.invalid(place, path, `error converting fieldPath: unsupported pod version: ${apiVersion}`)
  else if (/^metadata\.(labels|annotations)\['.+'\]$/.test(path)) return
  else if (!readable.includes(path))
    problems.invalid(place, path, `error converting fieldPath: field label not supported: ${path}`)
  else if (!fieldPaths[use].includes(path)) problems.unsupported(place, path, fieldPaths[use])
}

const resources = ['limits', 'requests'].flatMap((list) =>
  ['cpu', 'ephemeral-storage', 'memory'].map((name) => `${list}.${name}`),
)

export function checkResourceRef(
  { resource }: Wire<k8s.V1ResourceFieldSelector>,
  field: string,
  problems: Problems,
): void {
  if (!resource) problems.required(`${field}.resource`)
  else if (!resources.includes(resource) && !/^(limits|requests)\.hugepages-/.test(resource))
    problems.unsupported(`${field}.resource`, resource, resources)
}
