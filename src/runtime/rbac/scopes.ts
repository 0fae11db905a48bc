// An RBAC rule does not say whether its resources live in namespaces, but a Role grants only those that do.

/** A resource or subresource that is in no namespace. */
export interface ClusterResource {
  group: string
  resource: string
}

/** The part of a permission that says what it is for. That of an entry of `rules` has no scope. */
interface Subject extends ClusterResource {
  clusterScoped?: boolean
}

/** Kubernetes' own groups, each with its cluster-scoped resources. Some, such as `users`, exist only in RBAC. */
const builtIn = new Map(
  Object.entries({
    '': 'componentstatuses groups namespaces namespaces/finalize nodes nodes/configz nodes/healthz nodes/log nodes/metrics nodes/pods nodes/proxy nodes/stats persistentvolumes users',
    'admissionregistration.k8s.io':
      'mutatingadmissionpolicies mutatingadmissionpolicybindings mutatingwebhookconfigurations validatingadmissionpolicies validatingadmissionpolicybindings validatingwebhookconfigurations',
    'apiextensions.k8s.io': 'customresourcedefinitions',
    'apiregistration.k8s.io': 'apiservices',
    apps: '',
    'authentication.k8s.io': 'selfsubjectreviews tokenreviews uids userextras',
    'authorization.k8s.io': 'selfsubjectaccessreviews selfsubjectrulesreviews subjectaccessreviews',
    autoscaling: '',
    batch: '',
    'certificates.k8s.io':
      'certificatesigningrequests certificatesigningrequests/approval clustertrustbundles signers',
    'coordination.k8s.io': '',
    'discovery.k8s.io': '',
    'events.k8s.io': '',
    'flowcontrol.apiserver.k8s.io': 'flowschemas prioritylevelconfigurations',
    'internal.apiserver.k8s.io': 'storageversions',
    'metrics.k8s.io': 'nodes',
    'networking.k8s.io': 'ingressclasses ipaddresses servicecidrs',
    'node.k8s.io': 'runtimeclasses',
    policy: '',
    'rbac.authorization.k8s.io': 'clusterrolebindings clusterroles',
    'resource.k8s.io': 'deviceclasses devicetaintrules resourcepoolstatusrequests resourceslices',
    'scheduling.k8s.io': 'priorityclasses',
    'storage.k8s.io': 'csidrivers csinodes storageclasses volumeattachments volumeattributesclasses',
    'storagemigration.k8s.io': 'storageversionmigrations',
  }),
)

const builtInResources = (): ClusterResource[] =>
  [...builtIn].flatMap(([group, names]) =>
    (names.match(/\S+/g) ?? []).map((resource) => ({ group, resource })),
  )

const pluralIn = ({ resource }: ClusterResource): string => resource.replace(/\/.*/, '')

const isWildcard = (rule: ClusterResource): boolean => pluralIn(rule) === '*'

const sameResource = (a: ClusterResource, b: ClusterResource): boolean =>
  a.group === b.group && pluralIn(a) === pluralIn(b)

/**
 * Marks what `rules` ask by name of cluster-scoped resources: Kubernetes' own, and those of the declared kinds.
 * A `*` for the resources stays in the namespaces, since it would let the manager bind itself to cluster-admin.
 * A test, which confines a manager of its own accord, gives its cluster's `custom` resources. Then `*` covers them all.
 */
export function withScopes<T extends Subject>(
  permissions: readonly T[],
  custom?: readonly ClusterResource[],
): T[] {
  const known = [
    ...builtInResources(),
    ...permissions.filter((each) => each.clusterScoped),
    ...(custom ?? []),
  ]
  return permissions.flatMap((permission) => {
    if (permission.clusterScoped !== undefined) return permission
    if (known.some((each) => sameResource(each, permission))) return { ...permission, clusterScoped: true }
    if (!custom && isWildcard(permission)) return permission
    // A `*` in a ClusterRole would reach into every namespace, so each resource that it covers is named instead.
    const covered = known.flatMap((each) =>
      coveredBy(permission, each).map((resource) => ({ group: each.group, resource })),
    )
    return [permission, ...covered.map((each) => ({ ...permission, ...each, clusterScoped: true }))]
  })
}

function coveredBy(rule: Subject, known: ClusterResource): string[] {
  if (rule.group !== '*' && rule.group !== known.group) return []
  const plural = pluralIn(known)
  if (rule.resource === '*') return [known.resource, `${plural}/status`]
  return ['*', plural].includes(pluralIn(rule)) ? [rule.resource.replace('*', plural)] : []
}

/** The cluster-scoped resources of Kubernetes that a `*` in `rules` would cover in a ClusterRole. */
export const beyondWildcards = (permissions: readonly Subject[]): ClusterResource[] =>
  builtInResources().filter(
    (known) =>
      known.resource === pluralIn(known) &&
      permissions.some((rule) => isWildcard(rule) && coveredBy(rule, known).length > 0),
  )

/** What `rules` ask of other projects' resources that no kind declares. Only a cluster knows their scope. */
export const ofUnknownScope = <T extends Subject>(permissions: readonly T[]): T[] =>
  permissions.filter(
    (permission) =>
      !builtIn.has(permission.group) &&
      !permissions.some((other) => other.clusterScoped !== undefined && sameResource(other, permission)),
  )
