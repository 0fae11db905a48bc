import { toMs } from '../../../base/duration.js'
import type { Kind, KubeObject, Manifest } from '../../../kube/kind.js'
import { createLogger, systemClock, type Clock } from '../../../observe/index.js'
import { resolvePaths } from '../../../runtime/children/initial.js'
import type { ChildOptions } from '../../../runtime/define/context-types.js'
import type { Controller, Source } from '../../../runtime/define/controller-types.js'
import { isController } from '../../../runtime/define/define-controller.js'
import type { Definition } from '../../../runtime/define/definitions.js'
import { createManager } from '../../../runtime/manager/manager.js'
import { openProcessProxy, type ControllerProcess, type ProcessOptions } from './process.js'

export interface ManagerProcessOptions extends ProcessOptions {
  controllers: readonly Definition[]
  namespaces: string[] | undefined
  clock: Clock
  skewMs: () => number
  /** A child was applied with `initial`. The empty path is the whole child. */
  onInitial: (child: KubeObject, paths: string[]) => void
  onError: (error: unknown) => void
}

/**
 * Simulates a process with a manager in this one. A crash also stops its timers. Aborting it would not simulate a
 * crash: its requests would fail, and `catch` and `finally` blocks would run that a real crash skips.
 */
export async function createManagerProcess(options: ManagerProcessOptions): Promise<ControllerProcess> {
  const { controllers, namespaces, clock, skewMs, note } = options
  const { proxy, isAlive, cutOff } = await openProcessProxy(options, false)
  const whileAlive = (base: Clock, retryMs = Infinity): Clock => ({
    now: () => base.now(),
    monotonic: () => base.monotonic(),
    after: (ms, callback, purpose) =>
      base.after(purpose === 'retry' ? Math.min(ms, retryMs) : ms, () => isAlive() && callback(), purpose),
  })
  const resyncs: (() => void)[] = []
  const resyncSource: Source = ({ enqueue }) => void resyncs.push(enqueue)
  try {
    const manager = createManager({
      kubeconfig: proxy.kubeconfig,
      controllers: controllers.map((each) =>
        isController(each) ? observed(each, resyncSource, options) : each,
      ),
      namespaces,
      log: createLogger({
        format: 'json',
        write: (line) => isAlive() && note(`log: ${summarizeLogLine(line)}`),
      }),
      // A loop that is slowed down would look settled, and the check is there to find loops.
      throttle: false,
      webhooks: { address: '0' },
      clock: { ...whileAlive(clock), now: () => clock.now() + skewMs() },
      connectionClock: whileAlive(systemClock, 10),
    })
    manager.stopped.catch(options.onError)
    return {
      proxy,
      start: () => manager.start(),
      isReconciling() {
        const { queued, running } = manager.activity()
        return queued + running > 0
      },
      standings: () => manager.inspect(),
      slowestMs: () => 0,
      resync: () => resyncs.forEach((enqueueAll) => enqueueAll()),
      crash: cutOff,
      async dispose() {
        cutOff()
        await manager.abort()
        await proxy.stop()
      },
    }
  } catch (error) {
    await proxy.stop()
    throw error
  }
}

/** The same controller, which tells of its `initial` values, since those leave no mark in the cluster. */
function observed(
  controller: Controller,
  resyncSource: Source,
  { onInitial }: ManagerProcessOptions,
): Controller {
  const { options } = controller
  const { sources = [], resync = 0 } = options
  const reconcile: typeof options.reconcile = (object, ctx) => {
    const apply = ctx.apply.bind(ctx)
    async function observedApply(
      kind: Kind,
      manifest: Manifest & { metadata: { name: string } },
      given?: ChildOptions,
    ) {
      const child = await apply(kind, manifest, given)
      const { initial = false } = given ?? {}
      if (initial)
        onInitial(
          child,
          initial === true ? [''] : resolvePaths(kind, manifest, initial).map((steps) => steps.join('.')),
        )
      return child
    }
    return options.reconcile(object, Object.assign(ctx, { apply: observedApply }))
  }
  return {
    ...controller,
    options: { ...options, reconcile, sources: toMs(resync) > 0 ? [...sources, resyncSource] : sources },
  }
}

function summarizeLogLine(line: string): string {
  const { msg, error } = JSON.parse(line) as { msg?: string; error?: unknown }
  return typeof error === 'string' ? `${msg} (${error})` : String(msg)
}
