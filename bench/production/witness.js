import { standingOf } from 'evenkeel'
import { Errand } from '../../test/production/support/errands.js'
import { otherFinalizer } from './churn.js'
import { persist } from './persist.js'

/**
 * Watches every version of every errand for a false failure or a lost finalizer. It also plays the controller
 * that owns the other finalizer, and removes that last.
 *
 * @param {import('evenkeel').Client} client
 * @param {AbortSignal} signal
 */
export async function witness(client, signal) {
  /** @type {[Set<string>, Set<string>, Set<string>]} */
  const [problems, waited, released] = [new Set(), new Set(), new Set()]
  /** @type {Map<string, string[]>} */
  const finalizersBefore = new Map()
  for await (const event of client.watch(Errand, { namespace: 'default', signal })) {
    if (!('object' in event)) continue
    const { metadata, status } = event.object
    const { name, finalizers = [], deletionTimestamp } = metadata
    const standing = standingOf(event.object)
    if (standing?.state === 'Stalled' || status?.retryCount)
      problems.add(`${name} failed: ${standing?.message}`)
    if (standing?.reason === 'Transient') waited.add(name)

    const lost = (finalizersBefore.get(name) ?? []).filter((each) => !finalizers.includes(each))
    const lostEarly =
      event.type === 'DELETED'
        ? !released.has(name)
        : lost.some((each) => !deletionTimestamp || each === otherFinalizer)
    if (lostEarly) problems.add(`${name} lost a finalizer`)
    finalizersBefore.set(name, finalizers)

    if (deletionTimestamp && finalizers.join() === otherFinalizer && !released.has(name)) {
      released.add(name)
      const release = async () =>
        (await client.get(Errand, name)) && client.patch(Errand, name, { metadata: { finalizers: null } })
      void persist(release)
    }
  }
  return { problems: [...problems], waited: waited.size }
}
