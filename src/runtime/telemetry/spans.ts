import { parseKey } from '../../kube/kind.js'
import { startSpan } from '../../observe/tracing.js'
import type { ControllerConfig } from '../define/define-controller.js'
import type { ControllerObserver } from './observer.js'

/** The same observer, which also gives each reconcile a span. */
export const withSpans = (
  observer: ControllerObserver,
  { name: controller, kind }: ControllerConfig,
): ControllerObserver => ({
  ...observer,
  reconcileStarted(request, id) {
    const inner = observer.reconcileStarted(request, id)
    const { namespace, name } = parseKey(request.key)
    // Each reconcile starts a trace of its own. A watch event names no trace, and we write none into an object.
    const span = startSpan(() => ({
      name: `reconcile ${controller}`,
      kind: 'INTERNAL',
      parent: 'none',
      attributes: {
        'k8s.namespace.name': namespace,
        'evenkeel.controller': controller,
        'evenkeel.object.kind': kind.kind,
        'evenkeel.object.name': name,
        'evenkeel.reconcile.id': id,
        'evenkeel.reconcile.trigger': request.reason,
        'evenkeel.reconcile.queue_wait_ms': request.queuedMs,
      },
    }))
    if (!span) return inner
    return {
      ...inner,
      logFields: span.logFields,
      around: (steps) => span.run(steps),
      // The span fails when the metrics count an error, so a conflict or a full quota is no failure here either.
      ended(summary) {
        const { result, errors, failureClass } = summary
        const error = errors.at(-1)
        inner.ended(summary)
        span.end(
          { 'evenkeel.reconcile.result': result, 'evenkeel.failure.class': error?.class ?? failureClass },
          result === 'error' ? error?.message : undefined,
        )
      },
    }
  },
})
