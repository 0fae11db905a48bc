// Keeps an owner from being Ready until each child is, of the kinds that have `ready` in `owns`.
import { sameKind } from '../../kube/kind.js'
import { firstUnready, readinessFor, standingWhileWaiting } from '../children/readiness.js'
import { isFinished } from '../reconcile/outcome.js'
import { defineFeature } from './registry.js'

defineFeature(({ config: { owns } }) => {
  const awaited = owns.filter(({ ready }) => ready)
  if (awaited.length === 0) return undefined
  return {
    dependsOn: (entry, before, after) =>
      Boolean(entry.ready) && readinessFor(owns, before).state !== readinessFor(owns, after).state,

    async after({ scope, reconciled }, outcome) {
      if (!isFinished(outcome) || reconciled.loaded?.metadata.deletionTimestamp) return outcome
      const children = [...scope.asked.made.values()].filter((child) =>
        awaited.some(({ kind }) => sameKind(kind, child.kind)),
      )
      const unready = await firstUnready(
        scope,
        children.map(({ object }) => object),
      )
      if (!unready) return outcome
      const standing = await standingWhileWaiting(scope, unready)
      return { ...outcome, awaitsRollout: true, state: { standing, retryCount: 0 } }
    },
  }
})
