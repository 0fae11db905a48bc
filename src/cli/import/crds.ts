import { z } from 'zod'
import { UsageError } from '../../base/usage-error.js'
import type { AccessOptions } from '../../kube/auth/kubeconfig.js'
import { createClient } from '../../kube/client.js'
import type { Manifest } from '../../kube/kind.js'
import { CustomResourceDefinition } from '../../kube/kinds.js'
import { describeIssues } from '../../resource/resource.js'
import { readManifests } from '../../testing/manifests.js'

const crdSpec = z.object({
  group: z.string(),
  scope: z.enum(['Namespaced', 'Cluster']),
  names: z.object({ kind: z.string(), plural: z.string() }),
  versions: z
    .array(
      z.object({
        name: z.string(),
        served: z.boolean(),
        storage: z.boolean(),
        deprecated: z.boolean().nullish(),
        schema: z.object({ openAPIV3Schema: z.unknown().optional() }).nullish(),
      }),
    )
    .min(1),
})

/** The part of a CRD's spec that its types come from. */
export type Crd = z.output<typeof crdSpec>

/** The CRDs in these files, or with no file those in the cluster. It throws if there are none. */
export async function findCrds(
  files: readonly string[],
  { group: groups, ...access }: AccessOptions & { group?: string[] },
): Promise<Crd[]> {
  const manifests = files.length > 0 ? readManifests(files) : await listInCluster(access, groups ?? [])
  const crds = manifests.filter(({ kind }) => kind === CustomResourceDefinition.kind).map(parse)
  const place = files.length > 0 ? files.join(', ') : 'The cluster'
  const absent = groups?.find((group) => !crds.some((crd) => crd.group === group))
  if (absent !== undefined)
    throw new UsageError(
      `${place} has no CRD in group ${absent}. "kubectl get crds" shows each one's group after its first dot.`,
    )
  if (crds.length === 0) {
    const kinds = [...new Set(manifests.map(({ kind }) => kind))].slice(0, 5).join(', ')
    throw new UsageError(
      `${place} holds no CustomResourceDefinition, only ${kinds}. Give the file that installs the CRDs, or use --group GROUP.`,
    )
  }
  const chosen = crds.filter(({ group }) => groups?.includes(group) ?? true)
  return [...new Map(chosen.map((crd) => [`${crd.names.plural}.${crd.group}`, crd])).values()]
}

function parse({ apiVersion, metadata, spec }: Manifest & { spec?: unknown }): Crd {
  const { data, error } = crdSpec.safeParse(spec)
  if (apiVersion === CustomResourceDefinition.apiVersion && data) return data
  const problem =
    error && apiVersion === CustomResourceDefinition.apiVersion
      ? `is not complete (${describeIssues(['spec'], error)})`
      : `is in ${apiVersion}, which Kubernetes no longer serves`
  throw new UsageError(
    `The CRD ${metadata.name} ${problem}. Give the file as it would be applied to a current cluster.`,
  )
}

/** CRDs are large, so only the names of all are listed. */
async function listInCluster(access: AccessOptions, groups: readonly string[]): Promise<Manifest[]> {
  const client = createClient({ kubeconfig: access.kubeconfig, context: access.context })
  try {
    const all = await client.list(CustomResourceDefinition, { metadataOnly: true })
    const wanted = all.filter(({ metadata: { name } }) => groups.includes(name.slice(name.indexOf('.') + 1)))
    const crds = await Promise.all(wanted.map((crd) => client.get(CustomResourceDefinition, crd)))
    return crds.filter((crd) => crd !== undefined)
  } finally {
    await client.close()
  }
}
