import { hasReason } from '../../failure/api-error.js'
import type { ResourceList } from '../../kube/discovery.js'
import type { KubeObject } from '../../kube/kind.js'
import type { ChildDeps, ChildScope } from './scope.js'

/** A CRD may gain or lose the subresource. */
const maxAgeMs = 60_000

const byController = new WeakMap<ChildDeps, Map<string, { at: number; has: boolean }>>()

/** Whether a custom object's kind has a status subresource, or `undefined` if discovery does not list the kind yet. */
export async function hasStatusSubresource(
  { deps, world }: ChildScope,
  { apiVersion, kind }: KubeObject,
): Promise<boolean | undefined> {
  const known = byController.get(deps) ?? new Map<string, { at: number; has: boolean }>()
  byController.set(deps, known)
  const id = `${apiVersion} ${kind}`
  const [earlier, now] = [known.get(id), world.clock.now()]
  if (earlier && now - earlier.at < maxAgeMs) return earlier.has

  const { resources = [] } = await deps.client
    .read<Partial<ResourceList>>(`/apis/${apiVersion}`)
    .catch((error: unknown): Partial<ResourceList> => {
      if (hasReason(error, 'NotFound') || hasReason(error, 'Forbidden')) return {}
      throw error
    })
  const plural = resources.find((each) => each.kind === kind && !each.name.includes('/'))?.name
  if (!plural) return undefined
  const has = resources.some(({ name }) => name === `${plural}/status`)
  known.set(id, { at: now, has })
  return has
}
