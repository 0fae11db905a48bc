import { createHash } from 'node:crypto'
import { ApiError } from '../../failure/api-error.js'
import { valueAt } from '../../kube/json.js'
import {
  groupOf,
  keyOf,
  pluralOf,
  resourceName,
  type Address,
  type Kind,
  type KubeObject,
} from '../../kube/kind.js'
import type { Request, Send } from '../../kube/send.js'
import { ManualClock } from '../../observe/manual-clock.js'
import { crdOf as manifestOf } from '../../resource/crd.js'
import { isOwnResource } from '../../resource/resource.js'
import { ApiServer } from '../model/api-server.js'
import { convertEvent } from '../model/objects/events.js'
import { builtInTypes } from '../model/objects/resource-types.js'
import type { ResourceType, Stored } from '../model/objects/types.js'
import { decoded } from '../model/objects/write.js'
import { routeOf, type Route } from '../model/route.js'
import { builtInType, crdOf, crds, storageTypeOf, versionsOf, type Crd } from '../model/served.js'
import { Store } from '../model/store.js'
import { seededRandom } from '../random.js'

/** The time at which every object is created. */
export const creationTimestamp = '2000-01-01T00:00:00Z'

/** A uid that follows from the name, so that one preview's objects fit the next. */
export const uidOf = (kind: string, address: Address): string =>
  createHash('sha256')
    .update(`${kind} ${keyOf(address)}`)
    .digest('hex')
    .slice(0, 32)

/**
 * The model with a few objects of a cluster, and with no controller. It serves any kind that it is asked for, and takes
 * a kind whose schema it does not know to have a status and any fields.
 */
export class PartialCluster {
  readonly #server: ApiServer
  #nextUid = ''

  constructor(onUnknown?: (what: string) => void) {
    const clock = new ManualClock(Date.parse(creationTimestamp))
    const options = { clock, random: seededRandom(0), id: () => this.#nextUid, onUnknown, isPartial: true }
    this.#server = new ApiServer(options, new Store())
  }

  get store(): Store {
    return this.#server.store
  }

  readonly send: Send = (request) => {
    const { group, version, resource: plural, subresource, namespace, name } = routeOf(request)
    const kind = subresource ? undefined : textAt(request, 'kind')
    const apiVersion = `${group}/${version}`
    if (plural && group)
      this.serve({
        group,
        version,
        apiVersion,
        plural,
        kind: kind ?? '',
        namespaced: namespace !== '' || !(name || kind),
      })
    const given = name || textAt(request, 'metadata', 'name') || `${this.store.revision}`
    if (kind) this.#nextUid = uidOf(kind, { namespace, name: given })
    return this.#server.send(request)
  }

  /** Makes sure that a kind is served. Its `kind` is empty where only a path tells of it. */
  serve(kind: Kind): ResourceType | undefined {
    const resource = resourceName(kind)
    const find = () => versionsOf(this.store, resource).find(({ version }) => version === kind.version)
    const type = find()
    if (type && (type.kind || !kind.kind)) return type
    if (!type && builtInTypes.some(({ group, plural }) => group === kind.group && plural === kind.plural))
      return undefined
    const known = crdOf(this.store, resource)
    const spec = specOf(kind)
    const others = known?.spec.versions.filter(({ name }) => name !== kind.version) ?? []
    const versions = [...spec.versions, ...others.map((each) => ({ ...each, storage: false }))]
    const base = known && !kind.kind ? known.spec : spec
    const { apiVersion, kind: crdKind } = builtInType(crds)
    this.store.put(builtInType(crds), {
      ...{ apiVersion, kind: crdKind },
      metadata: {
        name: resource,
        uid: uidOf(crdKind, { name: resource }),
        resourceVersion: '',
        creationTimestamp,
      },
      spec: others.length > 0 ? { ...base, versions } : spec,
      status: { conditions: [{ type: 'Established', status: 'True' }] },
    })
    return find()
  }

  /** Adds an object that was there from the start. It gets its kind's defaults, and is not validated. */
  seed(type: ResourceType, object: KubeObject): void {
    const storage = storageTypeOf(type)
    let stored = { ...object }
    try {
      stored = decoded(type, stored)
    } catch (error) {
      if (!(error instanceof ApiError)) throw error
    }
    this.store.put(
      storage,
      type.custom || storage === type ? stored : convertEvent(stored, storage.apiVersion),
    )
  }

  /** Removes an object, whatever its finalizers. */
  forget({ group, resource: plural, namespace, name }: Route): void {
    const resource = resourceName({ group, plural })
    const [type] = versionsOf(this.store, resource)
    const object = this.store.get(resource, namespace, name)
    if (type && object) this.store.remove(type, object)
  }
}

function textAt({ body }: Request, ...path: string[]): string | undefined {
  const value = valueAt(body, path)
  return typeof value === 'string' ? value : undefined
}

/** The kind of an object that no controller declares. */
export function guessedKind({ apiVersion, kind }: Pick<Stored, 'apiVersion' | 'kind'>): Kind {
  const guess = {
    group: groupOf(apiVersion),
    version: apiVersion.replace(/.*\//, ''),
    plural: pluralOf(kind),
  }
  const builtIn = builtInTypes.find((type) => type.kind === kind && type.apiVersion === apiVersion)
  return builtIn ?? { ...guess, apiVersion, kind, namespaced: true }
}

const specs = new WeakMap<Kind, Crd['spec']>()

/** A CRD's spec with only this version, so that nothing needs conversion. */
function specOf(kind: Kind): Crd['spec'] {
  const known = specs.get(kind)
  if (known) return known
  const openAPIV3Schema: object = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }
  const declared = isOwnResource(kind)
    ? manifestOf(kind).spec?.versions.find(({ name }) => name === kind.version)
    : undefined
  const spec = {
    group: kind.group,
    scope: kind.namespaced ? 'Namespaced' : 'Cluster',
    names: { kind: kind.kind, plural: kind.plural, singular: kind.kind.toLowerCase() },
    versions: [
      declared ?? {
        name: kind.version,
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: { openAPIV3Schema },
      },
    ],
  }
  specs.set(kind, spec)
  return spec
}
