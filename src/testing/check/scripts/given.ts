import { isFields, own } from '../../../kube/json.js'
import { resourceName, type Kind } from '../../../kube/kind.js'
import { LimitRange, Namespace, ResourceQuota, Secret } from '../../../kube/kinds.js'
import type { OpenApiSchema } from '../../../resource/open-api.js'
import type { AnyManifest } from '../../manifests.js'
import { runsOnce } from '../compare/made-once.js'
import { objectIn } from '../compare/snapshot.js'
import type { Backend } from '../run/backend.js'
import type { RunResult } from '../run/run-scenario.js'
import { targetOf } from '../run/traffic.js'
import { isSpecImmutable } from './edits.js'
import type { Given } from './script.js'

// Kubernetes applies these to what is created after them, and to nothing else.
const comesFirst = [ResourceQuota.kind, LimitRange.kind]

/** The scenario's objects, and what the first undisturbed run shows each to be. */
export async function givenIn({ run, steps }: RunResult, backend: Backend): Promise<Given[]> {
  const { scenario, scope, traffic, supervisor } = run
  const written = steps.flatMap(({ writes }) => writes.map(({ target }) => `${target}/`))
  const ownerUids = [...scope.created.values()]
    .flatMap(({ object }) => object.metadata.ownerReferences ?? [])
    .map(({ uid }) => uid)
  const isHome = ({ kind, metadata: { name } }: AnyManifest): boolean =>
    kind === Namespace.kind && scenario.manifests.some(({ metadata }) => metadata.namespace === name)
  const given: Given[] = []
  for (const [index, { kind, object }] of run.applied.entries()) {
    const manifest = scenario.manifests[index]
    if (!manifest) continue
    const { uid, name } = object.metadata
    const target = targetOf(kind.plural, object.metadata, scope.namespace)
    const isOwner =
      scenario.exec === undefined
        ? supervisor.controllers.some((each) => resourceName(each.kind) === resourceName(kind))
        : ownerUids.includes(uid) || written.some((each) => each.startsWith(`${target}/`))
    // What was in the cluster before the run is someone else's.
    const isFixed =
      !scope.created.has(uid) || comesFirst.includes(kind.kind) || !manifest.metadata.name || isHome(manifest)
    const role = isFixed
      ? 'other'
      : isOwner
        ? 'owner'
        : traffic.read.has(resourceName(kind))
          ? 'input'
          : 'other'
    const schema = await schemaOf(kind, backend)
    const isDone = steps.slice(0, -1).some(({ settled }, step) => {
      const now = objectIn(settled, uid)
      return now ? runsOnce(now, settled) : step === 0
    })
    given.push({
      ...{ kind, target, uid, role, schema },
      manifest: withoutStringData(manifest),
      address: { namespace: manifest.metadata.namespace, name },
      isRequest: role === 'owner' && (isDone || isSpecImmutable(schema)),
    })
  }
  return given
}

async function schemaOf(kind: Kind, backend: Backend): Promise<OpenApiSchema> {
  const crd = await backend.crdOf(kind)
  const root = crd?.spec.versions.find(({ name }) => name === kind.version)?.schema?.openAPIV3Schema
  return isFields(root) ? root : {}
}

function withoutStringData(manifest: AnyManifest): AnyManifest {
  const { stringData, ...rest } = manifest
  if (manifest.kind !== Secret.kind || !isFields(stringData)) return manifest
  const data = own(manifest, 'data')
  const encoded = Object.entries(stringData).map(
    ([key, value]) => [key, Buffer.from(String(value)).toString('base64')] as const,
  )
  return { ...rest, data: { ...(isFields(data) && data), ...Object.fromEntries(encoded) } }
}
