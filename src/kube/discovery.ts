import { hasReason } from '../failure/api-error.js'
import type { ApiClient } from './client.js'
import { groupOf, type Kind } from './kind.js'

/** A kind as the server describes it. */
export interface ServedKind extends Kind {
  readonly shortNames: readonly string[]
  readonly verbs: readonly string[]
}

export interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean; verbs: string[]; shortNames?: string[] }[]
}

/** The kinds of one API version, such as `apps/v1`. There are none if the server does not have it. */
export async function kindsIn(client: ApiClient, apiVersion: string): Promise<ServedKind[]> {
  if (!/^([a-z\d][a-z\d.-]*\/)?[a-z\d-]+$/.test(apiVersion)) return []
  const group = groupOf(apiVersion)
  const version = apiVersion.slice(apiVersion.indexOf('/') + 1)
  try {
    const { resources } = await client.read<ResourceList>(`${group ? '/apis' : '/api'}/${apiVersion}`)
    return resources
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced, verbs, shortNames = [] }) => {
        return { group, version, apiVersion, kind, plural: name, namespaced, verbs, shortNames }
      })
  } catch (error) {
    if (hasReason(error, 'NotFound')) return []
    throw error
  }
}

/** Every kind, in the version that the server prefers. A group whose own server is down is left out. */
export async function servedKinds(client: ApiClient): Promise<ServedKind[]> {
  type Version = { groupVersion: string }
  type Groups = { groups: { preferredVersion: Version; versions: Version[] }[] }
  const { groups } = await client.read<Groups>('/apis')
  const versions = groups.flatMap((group) => [group.preferredVersion, ...group.versions])
  const apiVersions = new Set(['v1', ...versions.map(({ groupVersion }) => groupVersion)])
  const lists = await Promise.all([...apiVersions].map((each) => kindsIn(client, each).catch(() => [])))
  return lists
    .flat()
    .filter(
      (kind, index, all) =>
        all.findIndex((o) => o.group === kind.group && o.plural === kind.plural) === index,
    )
}
