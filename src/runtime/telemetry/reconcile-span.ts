import { parseKey } from '../../kube/kind.js'
import type { Span, SpanStart } from '../../observe/tracing.js'
import type { ControllerConfig } from '../define/define-controller.js'
import type { QueueReason } from '../watches/event-source.js'
import type { ReconcileSummary } from './observer.js'

/** Each reconcile starts a trace of its own. A watch event names no trace, and we write none into an object. */
export function describeReconcile(
  { name: controller, kind }: ControllerConfig,
  { key, reason, queuedMs }: { key: string; reason: QueueReason; queuedMs: number },
  id: string,
): SpanStart {
  const { namespace, name } = parseKey(key)
  return {
    name: `reconcile ${controller}`,
    kind: 'INTERNAL',
    parent: 'none',
    attributes: {
      'k8s.namespace.name': namespace,
      'evenkeel.controller': controller,
      'evenkeel.object.kind': kind.kind,
      'evenkeel.object.name': name,
      'evenkeel.reconcile.id': id,
      'evenkeel.reconcile.trigger': reason,
      'evenkeel.reconcile.queue_wait_ms': queuedMs,
    },
  }
}

/** The span fails when the metrics count an error, so a conflict or a full quota is no failure here either. */
export function endReconcile(span: Span, { result, errors }: ReconcileSummary, failureClass?: string): void {
  const error = errors.at(-1)
  span.end(
    { 'evenkeel.reconcile.result': result, 'evenkeel.failure.class': error?.class ?? failureClass },
    result === 'error' ? error?.message : undefined,
  )
}
