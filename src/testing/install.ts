import { ApiError, hasReason } from '../failure/api-error.js'
import type { WriteOptions } from '../kube/client-types.js'
import { HttpClient, type ApiClient } from '../kube/client.js'
import { kindsIn } from '../kube/discovery.js'
import type { Kind, KubeObject } from '../kube/kind.js'
import { CustomResourceDefinition, Namespace } from '../kube/kinds.js'
import { findClusterConfig } from '../kube/auth/kubeconfig.js'
import { sleep, systemClock } from '../observe/clock.js'
import { UsageError } from '../base/usage-error.js'
import { crdOf } from '../resource/crd.js'
import type { Resource } from '../resource/resource-types.js'
import { isDefinition, resourcesOf, type Definition } from '../runtime/define/definitions.js'
import { originOf, readManifests, type AnyManifest } from './manifests.js'

/** Where to apply manifests. A `Cluster` can be passed as it is. */
export interface ApplyTarget {
  kubeconfig: string
  /** For objects that have no namespace. Default: that of the kubeconfig's context. */
  namespace?: string
}

/** An object that has been applied. */
export interface Applied {
  kind: Kind
  object: KubeObject
}

/**
 * Installs the CRDs of these resources, and of every resource that these controllers use. Resolves once they are served.
 *
 * @example
 * await installCrds(cluster, [controller])
 */
export async function installCrds(
  target: ApplyTarget,
  users: readonly (Definition | Resource)[],
): Promise<void> {
  await applyManifests(target, crdsOf(users))
}

export function crdsOf(users: readonly (Definition | Resource)[]): AnyManifest[] {
  const resources = users.flatMap((user) => (isDefinition(user) ? resourcesOf([user]) : [user]))
  const { apiVersion, kind } = CustomResourceDefinition
  return [...new Set(resources)].map((resource) => ({ ...crdOf(resource), apiVersion, kind }))
}

/**
 * Applies objects, files and folders, CRDs and Namespaces first. A missing namespace is created.
 *
 * @example
 * await applyManifests({ kubeconfig: cluster.kubeconfig, namespace: 'demo' }, ['samples/greeting.yaml'])
 */
export async function applyManifests(
  { kubeconfig, namespace }: ApplyTarget,
  sources: readonly (string | AnyManifest)[],
): Promise<Applied[]> {
  const manifests = sources.flatMap((source) =>
    typeof source === 'string' ? readManifests([source]) : [source],
  )
  const client = new HttpClient(findClusterConfig({ kubeconfig }), { namespace, fieldManager: applyManager })
  return applyWith(client, manifests).finally(() => client.close())
}

export const applyManager = 'evenkeel-apply'

export async function applyWith(
  client: ApiClient,
  manifests: readonly AnyManifest[],
  options: WriteOptions = {},
): Promise<Applied[]> {
  const comesFirst = ({ kind }: AnyManifest) => [CustomResourceDefinition.kind, Namespace.kind].includes(kind)
  const kinds = new Map<string, Kind>()
  const applied: Applied[] = []
  for (const manifest of manifests.toSorted((a, b) => Number(comesFirst(b)) - Number(comesFirst(a)))) {
    const id = `${manifest.apiVersion} ${manifest.kind}`
    const kind = kinds.get(id) ?? (await findKind(client, manifest)) ?? refuse(manifest, unserved(manifest))
    kinds.set(id, kind)
    applied.push({ kind, object: await applyOne(client, kind, manifest, options) })
  }
  return applied
}

async function applyOne(
  client: ApiClient,
  kind: Kind,
  manifest: AnyManifest,
  options: WriteOptions,
): Promise<KubeObject> {
  // A file saved from `kubectl get` names a version and a uid that mean nothing to this cluster.
  const metadata = { ...manifest.metadata, uid: undefined, resourceVersion: undefined }
  const send = (): Promise<KubeObject> =>
    metadata.name
      ? client.apply(kind, { ...manifest, metadata }, { ...options, force: true })
      : client.create(kind, { ...manifest, metadata }, options)
  try {
    const object = await send().catch(async (error: unknown) => {
      if (!hasReason(error, 'NotFound') || error.details?.kind !== Namespace.plural) throw error
      await client.apply(Namespace, { metadata: { name: error.details.name } })
      return send()
    })
    if (kind.kind === CustomResourceDefinition.kind) await untilServed(client, manifest, object.metadata.name)
    return object
  } catch (error) {
    if (!(error instanceof ApiError) || error.code === 0) throw error
    return refuse(manifest, `${error.message.replace(/\.$/, '')}. Fix it, and apply it again.`)
  }
}

async function untilServed(client: ApiClient, manifest: AnyManifest, name: string): Promise<void> {
  const deadline = systemClock.monotonic() + 60_000
  while (systemClock.monotonic() < deadline) {
    const { spec, status } = (await client.get(CustomResourceDefinition, name)) ?? {}
    const clash = status?.conditions?.find(
      ({ type, status }) => type === 'NamesAccepted' && status === 'False',
    )
    if (clash) refuse(manifest, `${clash.message}. Choose other names.`)
    const version = spec?.versions.find(({ served }) => served)
    if (!spec || !version) return
    if (await findKind(client, { apiVersion: `${spec.group}/${version.name}`, kind: spec.names.kind })) return
    await sleep(systemClock, 25)
  }
  refuse(manifest, 'the server did not serve it within a minute. See its status.')
}

export const findKind = async (
  client: ApiClient,
  { apiVersion, kind }: Pick<AnyManifest, 'apiVersion' | 'kind'>,
): Promise<Kind | undefined> => (await kindsIn(client, apiVersion)).find((served) => served.kind === kind)

export const unserved = ({ kind, apiVersion }: AnyManifest): string =>
  `the cluster has no ${kind} in ${apiVersion}. Check the spelling, or add its CRD or the module that defines it.`

function refuse(manifest: AnyManifest, problem: string): never {
  const { name, generateName } = manifest.metadata
  const origin = originOf(manifest)
  throw new UsageError(
    `Cannot apply ${manifest.kind} ${name ?? generateName}${origin ? ` from ${origin}` : ''}: ${problem}`,
  )
}
