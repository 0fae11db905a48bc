import { ApiError, hasReason } from '../../../failure/api-error.js'
import { difference } from '../../../kube/json.js'
import type { Kind } from '../../../kube/kind.js'
import type { Applied } from '../../install.js'
import type { AnyManifest } from '../../manifests.js'
import type { ScenarioAccess } from './environment.js'

/**
 * Applies the scenario's objects. An edit is a merge patch, as from `kubectl apply`, since a server-side apply is
 * refused if it takes the last key out of a required map.
 */
export class Applier {
  readonly #last = new Map<string, { kind: Kind; manifest: AnyManifest }>()

  constructor(private readonly access: ScenarioAccess) {}

  async create(manifests: readonly AnyManifest[]): Promise<Applied[]> {
    const applied = await this.access.apply(manifests)
    for (const manifest of manifests) {
      const { kind } =
        applied.find(({ kind }) => kind.kind === manifest.kind && kind.apiVersion === manifest.apiVersion) ??
        {}
      if (kind) this.#last.set(keyOf(manifest), { kind, manifest })
    }
    return applied
  }

  async apply(manifests: readonly AnyManifest[]): Promise<void> {
    for (const manifest of manifests) if (!(await this.#edit(manifest))) await this.create([manifest])
  }

  /** Resolves to whether there was an object to edit. */
  async #edit(manifest: AnyManifest): Promise<boolean> {
    const last = this.#last.get(keyOf(manifest))
    const { namespace, name } = manifest.metadata
    if (!last || !name) return false
    const before = last.manifest
    // The next edit may begin before this one has its response.
    last.manifest = manifest
    try {
      const patch = difference(withMaps(before), withMaps(manifest))
      const { metadata } = await this.access.place.client.patch(last.kind, { namespace, name }, patch)
      if (metadata.deletionTimestamp) throw new ApiError({ code: 409, message: `${name} is being deleted` })
    } catch (error) {
      last.manifest = before
      if (hasReason(error, 'NotFound')) return false
      throw error
    }
    return true
  }
}

const keyOf = ({ kind, metadata }: AnyManifest): string => `${kind} ${metadata.namespace} ${metadata.name}`

/** A patch that removed a whole map would take the keys of others with it. */
const withMaps = (manifest: AnyManifest): AnyManifest => ({
  ...manifest,
  metadata: { labels: {}, annotations: {}, ...manifest.metadata },
})
