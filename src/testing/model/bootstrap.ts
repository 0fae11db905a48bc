// What a new cluster holds.
import { builtInType } from './served.js'
import { Store } from './store.js'

const rbac = 'rbac.authorization.k8s.io'
const reads = ['get', 'list', 'watch']
const writes = ['create', 'delete', 'deletecollection', 'patch', 'update']

const rule = (group: string, resources: string, verbs: string[]) => ({
  verbs,
  apiGroups: [group],
  resources: resources.split(' '),
})

const workloads =
  'daemonsets deployments deployments/scale replicasets replicasets/scale statefulsets statefulsets/scale'
const plain =
  'configmaps events persistentvolumeclaims pods replicationcontrollers replicationcontrollers/scale serviceaccounts services'
const withStatus = (resources: string): string => resources.replace(/\S+/g, '$& $&/status')

/** The rules that the roles `view`, `edit` and `admin` start with. */
const aggregatedRules = {
  view: [
    rule('', `${plain} bindings endpoints limitranges pods/log`, reads),
    rule(
      '',
      withStatus('namespaces persistentvolumeclaims pods replicationcontrollers resourcequotas services'),
      reads,
    ),
    rule(
      'apps',
      `controllerrevisions ${workloads} ${withStatus('daemonsets deployments replicasets statefulsets')}`,
      reads,
    ),
    rule('autoscaling', withStatus('horizontalpodautoscalers'), reads),
    rule('batch', withStatus('cronjobs jobs'), reads),
    rule('discovery.k8s.io', 'endpointslices', reads),
    rule('networking.k8s.io', 'ingresses ingresses/status networkpolicies', reads),
    rule('policy', withStatus('poddisruptionbudgets'), reads),
  ],
  edit: [
    rule('', plain, writes),
    rule('', 'secrets pods/attach pods/exec pods/portforward pods/proxy services/proxy', [
      ...reads,
      ...writes,
    ]),
    rule('', 'pods/eviction serviceaccounts/token', ['create']),
    rule('', 'serviceaccounts', ['impersonate']),
    rule('apps', workloads, writes),
    rule('autoscaling', 'horizontalpodautoscalers', writes),
    rule('batch', 'cronjobs jobs', writes),
    rule('coordination.k8s.io', 'leases', [...reads, ...writes]),
    rule('networking.k8s.io', 'ingresses networkpolicies', writes),
    rule('policy', 'poddisruptionbudgets', writes),
  ],
  admin: [
    rule('authorization.k8s.io', 'localsubjectaccessreviews', ['create']),
    rule(rbac, 'rolebindings roles', [...reads, ...writes]),
  ],
}

const publicPaths = ['/healthz', '/livez', '/readyz', '/version', '/version/']

/** Roles that are bound to groups from the start. */
const boundRoles: [role: string, groups: string[], rules: object[]][] = [
  ['cluster-admin', ['masters'], [rule('*', '*', ['*']), { verbs: ['*'], nonResourceURLs: ['*'] }]],
  [
    'system:public-info-viewer',
    ['authenticated', 'unauthenticated'],
    [{ verbs: ['get'], nonResourceURLs: publicPaths }],
  ],
  [
    'system:discovery',
    ['authenticated'],
    [{ verbs: ['get'], nonResourceURLs: ['/api', '/api/*', '/apis', '/apis/*', '/openapi', '/openapi/*'] }],
  ],
  [
    'system:basic-user',
    ['authenticated'],
    [
      rule('authorization.k8s.io', 'selfsubjectaccessreviews selfsubjectrulesreviews', ['create']),
      rule('authentication.k8s.io', 'selfsubjectreviews', ['create']),
    ],
  ],
]

let template: Store | undefined

/** Its uids and times are fixed, so that it costs only a fork, and draws nothing from the caller's randomness. */
export const newClusterStore = (): Store => (template ??= filled()).fork()

function filled(): Store {
  const store = new Store()
  function add(
    resource: string,
    metadata: { name: string; namespace?: string; labels?: Record<string, string> },
    rest = {},
  ): void {
    const type = builtInType(resource)
    const uid = `00000000-0000-4000-8000-${String(store.revision).padStart(12, '0')}`
    const system = { uid, resourceVersion: '', creationTimestamp: '2000-01-01T00:00:00Z' }
    store.put(type, {
      kind: type.kind,
      apiVersion: type.apiVersion,
      metadata: { ...metadata, ...system },
      ...rest,
    })
  }
  for (const name of ['default', 'kube-node-lease', 'kube-public', 'kube-system']) {
    const labels = { 'kubernetes.io/metadata.name': name }
    add('namespaces', { name, labels }, { spec: { finalizers: ['kubernetes'] }, status: { phase: 'Active' } })
    add('serviceaccounts', { name: 'default', namespace: name })
    add('configmaps', { name: 'kube-root-ca.crt', namespace: name }, { data: { 'ca.crt': '' } })
  }
  for (const [name, value] of Object.entries({
    'system-cluster-critical': 2e9,
    'system-node-critical': 2e9 + 1000,
  }))
    add('priorityclasses.scheduling.k8s.io', { name }, { value, preemptionPolicy: 'PreemptLowerPriority' })
  for (const [name, groups, rules] of boundRoles) {
    add(`clusterroles.${rbac}`, { name }, { rules })
    const subjects = groups.map((group) => ({ kind: 'Group', apiGroup: rbac, name: `system:${group}` }))
    add(
      `clusterrolebindings.${rbac}`,
      { name },
      { subjects, roleRef: { apiGroup: rbac, kind: 'ClusterRole', name } },
    )
  }
  const partOf = (role: string) => ({ [`${rbac}/aggregate-to-${role}`]: 'true' })
  for (const [name, within] of [['view', 'edit'], ['edit', 'admin'], ['admin']] as const) {
    const aggregationRule = { clusterRoleSelectors: [{ matchLabels: partOf(name) }] }
    add(`clusterroles.${rbac}`, { name, labels: within && partOf(within) }, { aggregationRule })
    add(
      `clusterroles.${rbac}`,
      { name: `system:aggregate-to-${name}`, labels: partOf(name) },
      { rules: aggregatedRules[name] },
    )
  }
  return store
}
