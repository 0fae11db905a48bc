// Leaves an object alone while its annotation or the controller's `paused` says so. Its deletion still cleans up.
import { TerminalError } from '../../failure/errors.js'
import type { KubeObject } from '../../kube/kind.js'
import { decode } from '../cache/decode.js'
import type { ControllerConfig } from '../define/define-controller.js'
import { statusOf } from '../managed-fields/owned-status.js'
import { nothingToDo } from '../reconcile/outcome.js'
import { dropped } from '../reconcile/reconciliation.js'
import { defineFeature } from './registry.js'

const annotation = 'evenkeel.dev/paused'
const type = 'Paused'

const messages = {
  PausedByAnnotation: `Nothing is reconciled while the annotation ${annotation} is "true"`,
  PausedByController: "Nothing is reconciled while the controller's paused option is true of this object",
}

function reasonFor(
  { kind, options }: ControllerConfig,
  object: KubeObject,
): keyof typeof messages | undefined {
  if (object.metadata.annotations?.[annotation] === 'true') return 'PausedByAnnotation'
  const paused: unknown = options.paused?.(decode(kind, object))
  if (paused instanceof Promise) throw new TerminalError('The function given as paused must not be async.')
  return paused ? 'PausedByController' : undefined
}

/** A controller may have a `Paused` condition of its own, which has another reason. */
const showsPause = (object: KubeObject): boolean =>
  statusOf(object).conditions?.some((each) => each.type === type && Object.hasOwn(messages, each.reason)) ??
  false

defineFeature(({ config, status }) => ({
  async before(run, object) {
    if (object.metadata.deletionTimestamp) return undefined
    const reason = reasonFor(config, object)
    if (!reason && !(status.isVisible && showsPause(object))) return undefined
    await status.setCondition(
      run.scope,
      type,
      reason && { type, status: 'True', reason, message: messages[reason] },
    )
    return reason && (run.reconciled.stale ? dropped(run) : nothingToDo)
  },

  holdsBack(object) {
    try {
      return reasonFor(config, object) !== undefined
    } catch {
      // Its own reconcile fails in the same way.
      return true
    }
  },
}))
