import type { Client } from '../../kube/client-types.js'
import { resourceName, sameKind, type Kind } from '../../kube/kind.js'
import {
  ClusterRole,
  ControllerRevision,
  CustomResourceDefinition,
  Deployment,
  Event,
  Lease,
  MutatingWebhookConfiguration,
  Pod,
  ReplicaSet,
  ResourceQuota,
  Secret,
  SelfSubjectAccessReview,
  Service,
  StatefulSet,
  ValidatingWebhookConfiguration,
  type PolicyRule,
} from '../../kube/kinds.js'
import { isOwnResource } from '../../resource/resource.js'
import { hasConverters } from '../../resource/versions.js'
import { runsPods } from '../../workloads/pod-owners.js'
import type { Admission } from '../define/admission-types.js'
import type { Controller, Verb } from '../define/controller-types.js'
import { isAdmission } from '../define/define-admission.js'
import { configOf } from '../define/define-controller.js'
import { hasWebhooks, resourcesOf, type Definition } from '../define/definitions.js'
import {
  indirectSubresources,
  isForeignResource,
  mayScale,
  operationsOf,
  skippedRules,
} from '../define/subresources.js'
import type { WebhookSite } from '../define/webhook-site.js'
import { withScopes, type ClusterResource } from './scopes.js'

/** One verb on one resource. */
export interface Permission {
  group: string
  /** With its subresource, as in `greetings/status`. */
  resource: string
  verb: string
  /** Only this object. */
  name?: string
  /** Only in this namespace. Default: in those that the manager watches. */
  namespace?: string
  /** Not set for an entry of `rules`, which names no kind. */
  clusterScoped?: boolean
  /** The controller cannot work at all without it. */
  required?: boolean
}

const reading = ['get', 'list', 'watch']

function allow(
  kind: Kind,
  verbs: string[],
  { subresource, ...rest }: Partial<Permission> & { subresource?: string } = {},
): Permission[] {
  const resource = subresource ? `${kind.plural}/${subresource}` : kind.plural
  return verbs.map((verb) => ({
    group: kind.group,
    resource,
    verb,
    clusterScoped: !kind.namespaced,
    ...rest,
  }))
}

const allowMore = (kind: Kind, verbs: readonly Verb[] = [], namespace?: string): Permission[] =>
  verbs.flatMap((verb) =>
    verb === 'logs'
      ? allow(kind, ['get'], { namespace, subresource: 'log' })
      : allow(kind, [verb], { namespace }),
  )

const declared = new WeakMap<Controller, Permission[]>()

/** Whether a controller's generated permissions include this one. */
export function isDeclared(controller: Controller, verb: string, kind: Kind): boolean {
  const permissions = declared.get(controller) ?? permissionsOf(controller)
  declared.set(controller, permissions)
  return permissions.some(
    (each) => each.group === kind.group && each.resource === kind.plural && [verb, '*'].includes(each.verb),
  )
}

/** Pods and Events say why a workload is not ready. ReplicaSets say which pods are new, and a stuck pod must go. */
const waitingFor = (kind: Kind, namespace: string | undefined): Permission[] => [
  ...[Pod, Event].flatMap((each) => allow(each, ['list', 'watch'], { namespace })),
  ...allow(ReplicaSet, sameKind(kind, Deployment) ? ['list'] : [], { namespace }),
  ...allow(Pod, sameKind(kind, StatefulSet) ? ['delete'] : [], { namespace }),
]

function admissionPermissions(admission: Admission): Permission[] {
  const { kind, handlers } = admission
  const isRead = indirectSubresources(kind, operationsOf(admission)).length > 0
  return [
    ...(handlers.reads ?? []).flatMap((read) => allow(read, ['get', 'list'])),
    ...allow(kind, isRead ? ['get'] : []),
    ...allow(CustomResourceDefinition, isRead && isForeignResource(kind) ? ['get'] : [], {
      name: resourceName(kind),
    }),
  ]
}

/** What a definition says that it will do. */
export function permissionsOf(definition: Definition): Permission[] {
  if (isAdmission(definition)) return admissionPermissions(definition)
  const { kind, options, owns, watches } = configOf(definition)
  return [
    ...allow(kind, ['list', 'watch'], { required: true }),
    ...allow(kind, ['get']),
    ...allow(kind, ['patch'], {
      required: options.finalizer !== undefined || Boolean(options.outside?.length),
    }),
    ...(isOwnResource(kind) ? allow(kind, ['patch'], { subresource: 'status', required: true }) : []),
    // Some clusters demand this of whoever sets blockOwnerDeletion.
    ...(owns.length > 0 ? allow(kind, ['update'], { subresource: 'finalizers' }) : []),
    ...[...owns, ...watches].flatMap(({ kind, optional, namespace }) =>
      reading.flatMap((verb) => allow(kind, [verb], { namespace, required: !optional && verb !== 'get' })),
    ),
    ...owns.flatMap(({ kind, namespace }) => allow(kind, ['create', 'patch', 'delete'], { namespace })),
    // One for each owner shows whether its deletion was an orphaning one.
    ...allow(
      ControllerRevision,
      owns.some(({ byLabel }) => byLabel) ? [...reading, 'create', 'patch', 'delete'] : [],
      kind.namespaced ? {} : { namespace: 'default' },
    ),
    ...owns.flatMap(({ kind, ready, namespace }) =>
      ready && runsPods(kind) ? waitingFor(kind, namespace) : [],
    ),
    ...allowMore(kind, options.verbs),
    ...[...owns, ...watches].flatMap(({ kind, verbs, namespace }) => allowMore(kind, verbs, namespace)),
    ...(options.reads ?? []).flatMap((read) => allow(read, ['get', 'list'])),
    ...allow(Event, ['create', 'patch'], kind.namespaced ? {} : { namespace: 'default' }),
    ...allow(ResourceQuota, owns.length > 0 ? ['list', 'watch'] : []),
    ...(options.rules ?? []).flatMap(permissionsIn),
  ]
}

export const leasePermissions = (namespace?: string): Permission[] => [
  ...allow(Lease, ['get', 'create', 'update'], { namespace, required: true }),
  // Without these a standby learns of a release only at its next read of the Lease.
  ...allow(Lease, ['list', 'watch'], { namespace }),
]

/** What it takes to register and serve webhooks, and to answer for earlier ones until they are removed. */
export function webhookPermissions(definitions: readonly Definition[], site: WebhookSite): Permission[] {
  const { service, url, configuration, secret } = site
  const { namespace } = service
  const serves = hasWebhooks(definitions)
  // RBAC can limit a create to a name only when it is sent as an apply.
  const keeping = [...reading, 'create', 'patch']
  return [
    ...[MutatingWebhookConfiguration, ValidatingWebhookConfiguration].flatMap((kind) =>
      allow(kind, [...keeping, 'delete'], { name: configuration, required: serves }),
    ),
    ...allow(ClusterRole, ['get'], { name: configuration }),
    ...resourcesOf(definitions).flatMap((resource) => {
      const required = hasConverters(resource.definition)
      const verbs = [...(required ? reading : ['get']), 'patch']
      const rules = skippedRules(resource)
      return [
        ...allow(CustomResourceDefinition, verbs, { name: resourceName(resource), required }),
        ...allow(resource, serves && mayScale(resource) ? ['get'] : []),
        // For the dry runs that check the stored version's rules.
        ...allow(resource, rules.spec ? ['create', 'patch'] : []),
        ...allow(resource, rules.status ? ['patch'] : [], { subresource: 'status' }),
      ]
    }),
    ...(secret ? allow(Secret, keeping, { namespace, name: secret, required: serves }) : []),
    ...allow(Service, url ? [] : ['get'], service),
    // They show when a rollout is over.
    ...allow(Pod, serves && !url ? ['list'] : [], { namespace }),
  ]
}

function permissionsIn({ apiGroups = [''], resources = [], verbs, resourceNames }: PolicyRule): Permission[] {
  return apiGroups.flatMap((group) =>
    resources.flatMap((resource) =>
      verbs.flatMap((verb) =>
        (resourceNames ?? [undefined]).map((name) => ({ group, resource, verb, name })),
      ),
    ),
  )
}

/** Gives each permission that follows the manager's namespaces a copy for each of them. */
export const placedIn = (
  namespaces: readonly string[],
  permissions: readonly Permission[],
  clusterResources?: readonly ClusterResource[],
): Permission[] =>
  (namespaces.length > 0 ? withScopes(permissions, clusterResources) : permissions).flatMap((permission) => {
    if (permission.clusterScoped) return [{ ...permission, namespace: undefined }]
    if (permission.namespace || namespaces.length === 0) return [permission]
    return namespaces.map((namespace) => ({ ...permission, namespace }))
  })

/** Asks the server which permissions we lack. One that it cannot review counts as granted. */
export async function missingPermissions(
  client: Client,
  permissions: readonly Permission[],
  namespaces: readonly string[],
): Promise<Permission[]> {
  const allowed = async ({
    group,
    resource: path,
    verb,
    name,
    namespace,
  }: Permission): Promise<boolean | undefined> => {
    const [resource, subresource] = path.split('/')
    const spec = { resourceAttributes: { group, resource, subresource, verb, name, namespace } }
    const review = await client
      .create(SelfSubjectAccessReview, { metadata: {}, spec }, { timeout: '10s' })
      .catch(() => undefined)
    return review?.status?.allowed
  }
  if ((await allowed({ group: '*', resource: '*', verb: '*' })) !== false) return []

  const requiredLast = placedIn(namespaces, permissions).sort(
    (a, b) => Number(a.required ?? false) - Number(b.required ?? false),
  )
  const distinct = [
    ...new Map(
      requiredLast.map((each) => [
        JSON.stringify([each.group, each.resource, each.verb, each.name, each.namespace]),
        each,
      ]),
    ).values(),
  ]
  const missing: Permission[] = []
  for (let start = 0; start < distinct.length; start += 8) {
    const batch = distinct.slice(start, start + 8)
    const results = await Promise.all(batch.map(allowed))
    missing.push(...batch.filter((_, index) => results[index] === false))
  }
  return missing
}

/** Such as `create, patch on configmaps in namespace shop; list on jobs.batch`. */
export function describePermissions(permissions: readonly Permission[]): string {
  const verbsOn = new Map<string, string[]>()
  for (const { group, resource, name, namespace, verb } of permissions) {
    const [plural, subresource] = resource.split('/')
    const subject = [
      plural,
      group && `.${group}`,
      subresource && `/${subresource}`,
      name && ` named ${name}`,
      namespace && ` in namespace ${namespace}`,
    ]
    const text = subject.filter(Boolean).join('')
    verbsOn.set(text, [...(verbsOn.get(text) ?? []), verb])
  }
  return [...verbsOn]
    .map(([subject, verbs]) => `${verbs.sort().join(', ')} on ${subject}`)
    .sort()
    .join('; ')
}
