import { UsageError } from '../base/usage-error.js'
import { clone, isFields } from '../kube/json.js'
import { resourceName, type ManifestOf } from '../kube/kind.js'
import type { CustomResourceDefinition, ValidatingWebhookConfiguration } from '../kube/kinds.js'
import type { ValidationRule } from './annotations.js'
import { refuses } from './defaults.js'
import { guarded, ratcheted } from './guards.js'
import { makeInstallable } from './installable.js'
import { refuseField, validations, type OpenApiSchema, type Place } from './open-api.js'
import type { PrinterColumn, Resource } from './resource-types.js'
import { structuralSchema } from './structural-schema.js'
import { hasConverters, versionsOf, type Version } from './versions.js'

const time = { type: 'string', format: 'date-time' }

const condition: OpenApiSchema = {
  type: 'object',
  required: ['type', 'status'],
  properties: {
    type: { type: 'string', maxLength: 316 },
    status: { type: 'string', enum: ['True', 'False', 'Unknown'] },
    reason: { type: 'string', maxLength: 1024 },
    message: { type: 'string', maxLength: 32768 },
    lastTransitionTime: time,
    observedGeneration: { type: 'integer', format: 'int64' },
  },
}

export const runtimeStatusFields: Record<string, OpenApiSchema> = {
  observedGeneration: {
    type: 'integer',
    format: 'int64',
    description: 'The generation that the conditions describe.',
  },
  conditions: {
    type: 'array',
    items: condition,
    'x-kubernetes-list-type': 'map',
    'x-kubernetes-list-map-keys': ['type'],
  },
  retryCount: { type: 'integer', description: 'Attempts spent since the last progress.' },
  lastRetryTime: { ...time, description: 'When the last attempt failed.' },
  nextRetryTime: { ...time, description: 'When the next attempt is due.' },
  createdOnce: {
    type: 'array',
    items: { type: 'string' },
    description: 'Children that will never be created again.',
  },
}

const standardColumns: PrinterColumn[] = [
  { name: 'Ready', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  { name: 'Reason', jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
  { name: 'Message', jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1 },
  { name: 'Age', jsonPath: '.metadata.creationTimestamp', type: 'date' },
]

/**
 * The CustomResourceDefinition of a resource.
 *
 * @example
 * await client.apply(CustomResourceDefinition, crdOf(Greeting))
 */
export function crdOf(resource: Resource): ManifestOf<typeof CustomResourceDefinition> {
  return crdCalling(resource, unregistered)
}

type Crd = ManifestOf<typeof CustomResourceDefinition>

/** Where the API server calls a webhook. */
export type ClientConfig = NonNullable<ValidatingWebhookConfiguration['webhooks']>[number]['clientConfig']

// Until a manager registers, conversion must fail. With no webhook the server would drop the fields that differ.
export const unregistered: ClientConfig = {
  service: { namespace: 'kube-system', name: 'evenkeel-not-registered' },
}

export function conversionCalling(clientConfig: ClientConfig): NonNullable<Crd['spec']>['conversion'] {
  return {
    strategy: 'Webhook',
    webhook: { conversionReviewVersions: ['v1'], clientConfig },
  }
}

// A CRD in one of Kubernetes' own groups must say whether that project has approved it.
const isProtected = (group: string): boolean => /(^|\.)(k8s|kubernetes)\.io$/.test(group)
const unapproved = { 'api-approved.kubernetes.io': 'unapproved' }

/** As `crdOf`, where the address of the conversion webhook is known. */
export function crdCalling(resource: Resource, clientConfig: ClientConfig): Crd {
  const { group, kind, plural, namespaced, definition } = resource
  const { shortNames, categories } = definition
  // A CRD with both is invalid, and a manager may have registered the other.
  const removal: object = clientConfig.url ? { service: null } : { url: null }
  return clone({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: resourceName(resource), annotations: isProtected(group) ? unapproved : undefined },
    spec: {
      group,
      scope: namespaced ? 'Namespaced' : 'Cluster',
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames, categories },
      versions: versionsOf(definition).map((version) => crdVersion(resource, version)),
      conversion: hasConverters(definition) ? conversionCalling({ ...removal, ...clientConfig }) : undefined,
    },
  })
}

function crdVersion(resource: Resource, version: Version): NonNullable<Crd['spec']>['versions'][number] {
  const { name, deprecated, printerColumns = [], scale, selectableFields } = version
  const columns = [
    ...printerColumns,
    ...standardColumns.filter(({ name }) => printerColumns.every((own) => own.name !== name)),
  ]
  // The library's type for schemas spells `x-kubernetes-…` with underscores, which the server does not.
  const openAPIV3Schema: object = rootSchema(resource, version)
  return {
    name,
    served: true,
    storage: name === resource.version,
    deprecated: deprecated ? true : undefined,
    deprecationWarning: (typeof deprecated === 'string' && deprecated) || undefined,
    subresources: {
      status: {},
      scale: scale && {
        specReplicasPath: scale.spec,
        statusReplicasPath: scale.status,
        labelSelectorPath: scale.selector,
      },
    },
    additionalPrinterColumns: columns.map((column) => ({ ...column, type: column.type ?? 'string' })),
    selectableFields: selectableFields?.map((jsonPath) => ({ jsonPath })),
    schema: { openAPIV3Schema },
  }
}

/** Throws if Kubernetes cannot express the version's schemas. `warn` is told of hints that may not do what was meant. */
export function rootSchema(
  resource: Resource,
  version: Version,
  warn: Place['warn'] = () => {},
): OpenApiSchema {
  const { definition } = resource
  const root = { enclosing: [], underRules: Boolean(version.rules?.length), warn }
  const pathOf = (part: 'spec' | 'status'): string =>
    `${resource.kind}${version[part] === definition[part] ? '' : ` ${version.name}`}.${part}`
  const spec = version.spec
    ? structuralSchema(version.spec, { ...root, path: pathOf('spec'), stored: 'input' })
    : { type: 'object' }
  const status: OpenApiSchema = version.status
    ? structuralSchema(version.status, { ...root, path: pathOf('status'), stored: 'output' })
    : {}
  if (spec.type !== 'object')
    refuseField(pathOf('spec'), 'a spec that is not an object', 'Wrap it in z.object().')
  const specRequired = !isFields(spec.default) && (spec.anyOf ?? [spec]).every(({ required }) => required)
  const specIsChecked = spec['x-kubernetes-validations'] !== undefined
  const node: OpenApiSchema = clone({
    type: 'object',
    description: definition.description,
    required: specRequired || (specIsChecked && !spec.default) ? ['spec'] : undefined,
    properties: {
      apiVersion: { type: 'string' },
      kind: { type: 'string' },
      metadata: { type: 'object' },
      // Without a default for the spec itself, the defaults of its fields would not apply when it is left out.
      spec: specRequired || specIsChecked ? spec : { default: {}, ...spec },
      status: {
        ...status,
        type: 'object',
        required: undefined,
        properties: { ...status.properties, ...runtimeStatusFields },
        default: firstStatus,
        [validations]: status[validations]?.map((rule) => statusRule(rule, status, pathOf('status'))),
      },
    },
    'x-kubernetes-validations': version.rules,
  })
  makeInstallable({
    node,
    path: resource.kind + (version.name === resource.version ? '' : ` ${version.name}`),
  })
  // Only now, so that a refusal quotes the rule as it was written.
  node[validations] &&= node[validations].map(ratcheted)
  return node
}

/** Tells kstatus tools that an object which no controller has seen is still in progress. */
const firstStatus = { observedGeneration: -1 }

/** A status starts with none of the user's fields, and the runtime writes it without them after an error. */
function statusRule(
  rule: ValidationRule,
  { properties = {}, required = [] }: OpenApiSchema,
  path: string,
): ValidationRule {
  if (!refuses(rule, firstStatus)) return rule
  const lenient = guarded(rule, (name) => required.includes(name) || properties[name]?.default !== undefined)
  if (!refuses(lenient, firstStatus)) return lenient
  throw new UsageError(
    `${path}: The rule "${rule.rule}" refuses a status that has no fields yet. Start it with !has(self.FIELD) ||, or put it on a field.`,
  )
}
