// An object cannot be asked from another replica whether it still applies a `{ owner: false }` target. So with shards,
// a holder that has stopped applying one takes its name off it, and any other object may then change it.
import { messageOf } from '../../base/usage-error.js'
import { classifyError } from '../../failure/classify.js'
import { objectId, type KubeObject } from '../../kube/kind.js'
import { holderOf } from '../children/belonging.js'
import type { ChildScope } from '../children/scope.js'
import { appliedByPrefix } from '../ownership/marks.js'
import type { Slot } from '../state/key-states.js'
import { guardedPatch } from '../write/patch.js'
import { addressIn, type Target } from '../write/write.js'
import { defineFeature } from './registry.js'

/** What an object has applied, by `objectId`. Only this tells of a target whose kind is not watched. */
const appliedTargets: Slot<Map<string, Target>> = {}

defineFeature((deps) => {
  const { isSplit, watches, states } = deps
  if (!isSplit) return undefined
  const byHolder = (object: KubeObject): string[] => [holderOf(deps, object) ?? []].flat()
  const indexes = watches.entries.map(({ kind, informer }) => ({
    kind,
    informer,
    index: informer.addIndex(byHolder),
  }))

  return {
    beforeApply({ reconciled, dryRun }, { kind, address, link }) {
      if (!link && !dryRun)
        states
          .ensure(reconciled.key, appliedTargets, () => new Map())
          .set(objectId(kind, address), { kind, address })
      return Promise.resolve()
    },

    async after({ scope, reconciled: { key, stale } }, outcome) {
      if (stale) return outcome
      const remembered = states.get(key, appliedTargets)
      const targets = new Map(remembered)
      for (const { kind, informer, index } of indexes)
        for (const object of informer.lookUp(index, key))
          targets.set(objectId(kind, object.metadata), { kind, address: addressIn(object) })
      for (const [id, target] of targets) {
        if (scope.asked.applied.has(id)) continue
        await release(scope, target)
        remembered?.delete(id)
      }
      return outcome
    },
  }
})

async function release(scope: ChildScope, target: Target): Promise<void> {
  const withoutHolder = { metadata: { annotations: { [appliedByPrefix + scope.identity.name]: null } } }
  try {
    await guardedPatch(scope, {
      ...target,
      operation: 'patch',
      patchFor: (current) => (holderOf(scope, current) === scope.reconciled.key ? withoutHolder : {}),
    })
  } catch (error) {
    if (classifyError(error) !== 'Terminal') throw error
    // The holder has done all that it was asked to, so this is no failure of its own.
    scope.log.warn(
      { error: messageOf(error) },
      `Cannot release a ${target.kind.kind} that is no longer applied`,
    )
  }
}
