import { equal } from '../../../kube/json.js'
import type { ObjectMeta, OwnerReference } from '../../../kube/kind.js'
import { quoted, type Problems } from './errors.js'
import { checkName, dnsSubdomain, labelValue, qualifiedName, type NameRule } from './names.js'
import type { ResourceType, Stored } from './types.js'

const annotationBytes = 256 * 1024
const standardFinalizers = ['kubernetes', 'orphan', 'foregroundDeletion']

/** Only what differs from `before` is looked at, since that was valid. */
export function checkMetadata(
  metadata: ObjectMeta,
  before: ObjectMeta | undefined,
  type: ResourceType,
  nameRule: NameRule = dnsSubdomain,
  problems: Problems,
): void {
  const { name, generateName, labels, annotations, ownerReferences, finalizers } = metadata
  if (!before && generateName)
    for (const problem of nameRule(generateName.replace(/.-$/, 'a')))
      problems.invalid('metadata.generateName', generateName, problem)
  if (!name) problems.required('metadata.name', 'name or generateName is required')
  else if (!before) checkName(name, nameRule, 'metadata.name', problems)
  if (labels !== before?.labels) checkLabels(labels, 'metadata.labels', problems)
  if (annotations !== before?.annotations) checkAnnotations(annotations, 'metadata.annotations', problems)
  if (ownerReferences !== before?.ownerReferences) checkOwners(ownerReferences ?? [], problems)
  if (finalizers && finalizers !== before?.finalizers) checkFinalizers(finalizers, type, problems)
}

export function checkLabels(labels: Record<string, string> = {}, field: string, problems: Problems): void {
  for (const [key, value] of Object.entries(labels)) {
    checkName(key, qualifiedName, field, problems)
    checkName(value, labelValue, field, problems)
  }
}

export function checkAnnotations(
  annotations: Record<string, string> = {},
  field: string,
  problems: Problems,
): void {
  let bytes = 0
  for (const [key, value] of Object.entries(annotations)) {
    for (const problem of qualifiedName(key.toLowerCase())) problems.invalid(field, key, problem)
    bytes += key.length + Buffer.byteLength(value)
  }
  if (bytes > annotationBytes) problems.tooLong(field, annotationBytes)
}

/** The server drops a reference that repeats another in every field. */
export function withDistinctOwners(object: Stored): Stored {
  const owners = object.metadata.ownerReferences
  if (!owners || owners.length < 2) return object
  const ownerReferences = owners.filter(
    (owner, index) => owners.findIndex((each) => equal(each, owner)) === index,
  )
  return ownerReferences.length === owners.length
    ? object
    : { ...object, metadata: { ...object.metadata, ownerReferences } }
}

function checkOwners(owners: OwnerReference[], problems: Problems): void {
  const field = 'metadata.ownerReferences'
  for (const owner of owners) {
    if (!/^([^/]*\/)?[^/]+$/.test(owner.apiVersion))
      problems.invalid(`${field}.apiVersion`, owner.apiVersion, 'version must not be empty')
    for (const part of ['kind', 'name', 'uid'] as const)
      if (!owner[part]) problems.invalid(`${field}.${part}`, '', 'must not be empty')
    if (owner.apiVersion === 'v1' && owner.kind === 'Event')
      problems.invalid(field, owner, '/v1, Kind=Event is disallowed from being an owner')
  }
  const [first, ...more] = owners
    .filter(({ controller }) => controller)
    .map(({ kind, name }) => `${kind}/${name}`)
  for (const other of more)
    problems.invalid(
      field,
      owners,
      `Only one reference can have Controller set to true. Found "true" in references for ${first} and ${other}`,
    )
}

/** The groups whose kinds take only finalizers with a domain, and the standard ones. */
const strictGroups = new Set([
  '',
  'apps',
  'batch',
  'autoscaling',
  'networking.k8s.io',
  'rbac.authorization.k8s.io',
  'storage.k8s.io',
  'discovery.k8s.io',
  'events.k8s.io',
  'scheduling.k8s.io',
])

function checkFinalizers(finalizers: string[], type: ResourceType, problems: Problems): void {
  finalizers.forEach((finalizer, index) => {
    checkName(finalizer, qualifiedName, 'metadata.finalizers', problems)
    if (strictGroups.has(type.group) && !finalizer.includes('/') && !standardFinalizers.includes(finalizer))
      problems.invalid(
        `metadata.finalizers[${index}]`,
        finalizer,
        'name is neither a standard finalizer name nor is it fully qualified',
      )
  })
  if (finalizers.includes('orphan') && finalizers.includes('foregroundDeletion'))
    problems.invalid(
      'metadata.finalizers',
      finalizers,
      'finalizer orphan and foregroundDeletion cannot be both set',
    )
}

export function checkMetadataUpdate(metadata: ObjectMeta, before: ObjectMeta, problems: Problems): void {
  const added =
    before.deletionTimestamp && metadata.finalizers?.filter((each) => !before.finalizers?.includes(each))
  if (added?.length) {
    const list = [...new Set(added)].sort().map(quoted).join(', ')
    problems.forbidden(
      'metadata.finalizers',
      `no new finalizers can be added if the object is being deleted, found new finalizers []string{${list}}`,
    )
  }
  for (const name of ['uid', 'deletionTimestamp', 'deletionGracePeriodSeconds'] as const)
    if (metadata[name] !== before[name])
      problems.invalid(`metadata.${name}`, metadata[name], 'field is immutable')
}
