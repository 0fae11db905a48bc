// A handler sees what a request would do to the whole object, whichever subresource it came through.
import type { Client } from '../../../kube/client-types.js'
import { equal, fieldOf, merge, valueAt } from '../../../kube/json.js'
import { resourceName, type Kind, type KubeObject } from '../../../kube/kind.js'
import { CustomResourceDefinition } from '../../../kube/kinds.js'
import { isOwnResource } from '../../../resource/resource.js'
import { versionsOf } from '../../../resource/versions.js'
import { isForeignResource, statusSubresources } from '../../define/subresources.js'
import { converterFor, type Convert } from '../conversion/convert.js'
import { changeByBinding } from './binding.js'
import type { Change } from './change-types.js'
import { editsMetadata, onlyLetsGo } from './excuses.js'
import type { Request } from './request.js'

export type Reader = Pick<Client, 'get'>

/** `undefined` if the request is excused, or its object is gone. */
export async function changeIn(request: Request, kind: Kind, reader: Reader): Promise<Change | undefined> {
  const { operation, subResource = '', dryRun = false } = request
  const old = request.oldObject ?? undefined
  const object = operation === 'DELETE' ? old : request.object
  if (!object) return undefined
  if (['eviction', 'scale', 'binding'].includes(subResource)) {
    const stored = await reader.get(kind, { namespace: request.namespace, name: request.name ?? '' })
    if (!stored) return undefined
    // If it changes after this read, the server starts a write of the scale again.
    if (subResource === 'scale') return scaling(request, object, stored, kind, reader)
    if (subResource === 'binding') return changeByBinding(object, stored, dryRun)
    const isDry = dryRun || valueAt(object, ['deleteOptions', 'dryRun']) !== undefined
    return deleting(stored, isDry, object)
  }
  if (operation === 'DELETE') return deleting(object, dryRun, object)
  if (operation === 'UPDATE' && old) {
    const isStatus = statusSubresources(kind).includes(subResource)
    if (isStatus ? !editsMetadata(object, old) : onlyLetsGo(object, old)) return undefined
  }
  return { operation, object, old, dryRun, requestFor: (mutated) => mutated }
}

/** A deletion is judged when it begins. The kubelet and the namespace controller repeat the request to end it. */
const deleting = (stored: KubeObject, dryRun: boolean, sent: KubeObject): Change | undefined =>
  stored.metadata.deletionTimestamp
    ? undefined
    : { operation: 'DELETE', object: stored, old: stored, dryRun, requestFor: () => sent }

const replicasOfScale = ['spec', 'replicas']

async function scaling(
  { resource, dryRun = false }: Request,
  scale: KubeObject,
  old: KubeObject,
  kind: Kind,
  reader: Reader,
): Promise<Change | undefined> {
  const version = resource?.version ?? kind.version
  const path = (await replicasPath(kind, version, reader))?.split('.').slice(1) ?? replicasOfScale
  const asWritten = (object: KubeObject): KubeObject => convert(kind, object, version)
  // A Scale leaves out a count of 0.
  const replicas = valueAt(scale, replicasOfScale) ?? 0
  const before = asWritten(old)
  if (equal(replicas, valueAt(before, path))) return undefined
  return {
    operation: 'UPDATE',
    object: convert(kind, withValue(before, path, replicas), kind.version),
    old,
    dryRun,
    requestFor(mutated) {
      const wanted = valueAt(asWritten(mutated), path) ?? replicas
      return equal(wanted, replicas) ? scale : withValue(scale, replicasOfScale, wanted)
    },
  }
}

async function replicasPath(kind: Kind, version: string, reader: Reader): Promise<string | undefined> {
  if (isOwnResource(kind))
    return versionsOf(kind.definition).find(({ name }) => name === version)?.scale?.spec
  if (!isForeignResource(kind)) return undefined
  const crd = await reader.get(CustomResourceDefinition, resourceName(kind))
  const pathIn = (wanted: string): string | undefined =>
    crd?.spec.versions.find(({ name }) => name === wanted)?.subresources?.scale?.specReplicasPath
  // We cannot convert someone else's object, so the count goes where the version that we read has it.
  return pathIn(kind.version) ?? pathIn(version)
}

function withValue(object: KubeObject, [part = '', ...path]: string[], value: unknown): KubeObject {
  const patch = path.reduceRight((inner, name) => ({ [name]: inner }), value)
  return { ...object, [part]: merge(fieldOf(object, part), patch) }
}

const converters = new WeakMap<Kind, Convert>()

/** An object of one of our resources, at another version. */
export function convert(kind: Kind, object: KubeObject, version: string): KubeObject {
  const apiVersion = `${kind.group}/${version}`
  if (!isOwnResource(kind) || object.apiVersion === apiVersion) return object
  const converter = converters.get(kind) ?? converterFor(kind)
  converters.set(kind, converter)
  const { metadata, ...converted } = converter(object, apiVersion)
  return { ...converted, metadata: { ...object.metadata, ...metadata } }
}
