// The paths that hold no objects.
import type { Response } from '../../kube/send.js'
import { servedTypes } from './served.js'
import { respond } from './encoding.js'
import { NotModelled, type ResourceType } from './objects/types.js'
import type { Route } from './route.js'
import { unknownPath } from './statuses.js'
import type { Store } from './store.js'

const version = { major: '1', minor: '34', gitVersion: 'v1.34.3+evenkeel', platform: 'memory' }

export function describeServer(store: Store, route: Route): Response {
  const [root = '', ...rest] = route.path.split('/').filter(Boolean)
  if (root === 'readyz' || root === 'livez' || root === 'healthz') return { code: 200, body: 'ok' }
  if (root === 'version') return respond(version)
  if (root === 'openapi' && rest[0] === 'v3') return respond(openApi(store, rest.slice(1).join('/')))
  if (root === 'openapi' || root === 'metrics') throw new NotModelled(`the path ${route.path}`)
  if (root !== 'api' && root !== 'apis') throw unknownPath()
  if (route.version) return respond(resourceList(store, route))
  if (root === 'api') return respond({ kind: 'APIVersions', versions: ['v1'] })
  const groups = groupsOf(store)
  if (!route.group) return respond({ kind: 'APIGroupList', apiVersion: 'v1', groups })
  const group = groups.find(({ name }) => name === route.group)
  if (!group) return { code: 404, body: '404 page not found\n' }
  return respond({ kind: 'APIGroup', apiVersion: 'v1', ...group })
}

function groupsOf(store: Store): { name: string }[] {
  const groups = new Map<string, Set<string>>()
  for (const { group, version } of servedTypes(store))
    if (group) groups.set(group, (groups.get(group) ?? new Set<string>()).add(version))
  return [...groups].map(([name, names]) => {
    const versions = [...names]
      .sort(byPriority)
      .map((version) => ({ groupVersion: `${name}/${version}`, version }))
    return { name, versions, preferredVersion: versions[0] }
  })
}

/** Stable versions come before beta and alpha ones, and among those the newest first. Other names come last. */
export function byPriority(a: string, b: string): number {
  const rank = (name: string): number => {
    const [, major, stage, minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(name) ?? []
    return major ? (stage === 'alpha' ? 1 : stage ? 2 : 3) * 1e12 + Number(major) * 1e6 + Number(minor) : 0
  }
  return rank(b) - rank(a) || (a < b ? -1 : 1)
}

const subresourceEntries: Record<string, object> = {
  status: { verbs: ['get', 'patch', 'update'] },
  scale: { group: 'autoscaling', version: 'v1', kind: 'Scale', verbs: ['get', 'patch', 'update'] },
  eviction: { group: 'policy', version: 'v1', kind: 'Eviction', verbs: ['create'] },
  binding: { kind: 'Binding', verbs: ['create'] },
  token: { group: 'authentication.k8s.io', version: 'v1', kind: 'TokenRequest', verbs: ['create'] },
  finalize: { verbs: ['update'] },
  log: { verbs: ['get'] },
}

function resourceList(store: Store, route: Route): object {
  const types = servedTypes(store).filter(
    ({ group, version }) => group === route.group && version === route.version,
  )
  const groupVersion = types[0]?.apiVersion
  if (!groupVersion) throw unknownPath()
  return { kind: 'APIResourceList', apiVersion: 'v1', groupVersion, resources: types.flatMap(entriesOf) }
}

function entriesOf(type: ResourceType): object[] {
  const { plural, singular, kind, namespaced, verbs, shortNames, categories, subresources } = type
  return [
    {
      ...{ name: plural, singularName: singular, namespaced, kind, verbs },
      shortNames: shortNames.length > 0 ? shortNames : undefined,
      categories: categories.length > 0 ? categories : undefined,
    },
    ...subresources.flatMap((name) => {
      const entry = subresourceEntries[name]
      return entry ? [{ name: `${plural}/${name}`, singularName: '', namespaced, kind, ...entry }] : []
    }),
  ]
}

/** Only custom resources have a schema in it. It also tells kubectl that the server validates fields, and which patches each kind takes. */
function openApi(store: Store, path: string): object {
  const pathOf = (type: ResourceType): string => `${type.group ? 'apis' : 'api'}/${type.apiVersion}`
  const types = servedTypes(store)
  if (!path) {
    const paths = types
      .map(pathOf)
      .map((each) => [each, { serverRelativeURL: `/openapi/v3/${each}` }] as const)
    return { paths: Object.fromEntries(paths) }
  }
  const here = types.filter((type) => pathOf(type) === path)
  const schemas = here.flatMap(({ group, version, kind, custom }) => {
    const schema = { ...custom?.schema, 'x-kubernetes-group-version-kind': [{ group, version, kind }] }
    return custom ? [[`${group}.${version}.${kind}`, schema] as const] : []
  })
  const paths = here.map((type) => {
    const { group, version, kind, plural, namespaced } = type
    const patches = ['merge', ...(type.custom ? [] : ['strategic-merge'])]
    const patch = {
      'x-kubernetes-group-version-kind': { group, version, kind },
      parameters: [{ name: 'fieldValidation', in: 'query' }],
      requestBody: {
        content: Object.fromEntries(patches.map((each) => [`application/${each}-patch+json`, {}])),
      },
    }
    return [`/${path}${namespaced ? '/namespaces/{namespace}' : ''}/${plural}/{name}`, { patch }] as const
  })
  if (paths.length === 0) throw unknownPath()
  const info = { title: 'Kubernetes', version: version.gitVersion }
  return {
    openapi: '3.0.0',
    info,
    paths: Object.fromEntries(paths),
    components: { schemas: Object.fromEntries(schemas) },
  }
}
