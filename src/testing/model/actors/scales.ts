// How a controller reads and writes the `scale` of an object of any kind.
import { valueAt } from '../../../kube/json.js'
import { resourceName } from '../../../kube/kind.js'
import { objectPath } from '../../../kube/paths.js'
import { scaleOf } from '../objects/scale.js'
import type { ResourceType, Stored } from '../objects/types.js'
import { servedTypes } from '../served.js'
import type { ActorContext } from './context.js'

export interface Scale {
  object: Stored
  replicas: number
  selector: string | undefined
}

interface Reference {
  apiVersion?: string
  kind: string
}

export const groupOf = ({ apiVersion = '' }: Reference): string => apiVersion.split('/').at(-2) ?? ''

/** The type that a reference names, in any version that is served. */
export const typeNamedBy = ({ server }: ActorContext, reference: Reference): ResourceType | undefined =>
  servedTypes(server.store).find(({ group, kind }) => kind === reference.kind && group === groupOf(reference))

export const isScalable = ({ subresources }: ResourceType): boolean => subresources.includes('scale')

export function readScale(
  { server }: ActorContext,
  type: ResourceType,
  namespace: string | undefined,
  name: string,
): Scale | undefined {
  const object = server.store.get(resourceName(type), namespace, name)
  if (!object) return undefined
  const scale = scaleOf(type, object)
  const selector = valueAt(scale, ['status', 'selector'])
  return {
    object,
    replicas: Number(valueAt(scale, ['spec', 'replicas']) ?? 0),
    selector: typeof selector === 'string' ? selector : undefined,
  }
}

/** Resolves to the response's code, which is 409 if the object has changed since `scale` was read. */
export async function writeScale(
  { server }: ActorContext,
  type: ResourceType,
  scale: Scale,
  replicas: number,
): Promise<number> {
  const { namespace, name, resourceVersion } = scale.object.metadata
  const { code } = await server.send({
    method: 'PATCH',
    path: `${objectPath(type, namespace, name, 'scale')}?fieldManager=kube-controller-manager`,
    contentType: 'application/merge-patch+json',
    body: { metadata: { resourceVersion }, spec: { replicas } },
    timeoutMs: 60_000,
  })
  return code
}
