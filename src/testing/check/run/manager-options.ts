import { toMs } from '../../../base/duration.js'
import { isFields } from '../../../kube/json.js'
import type { Kind, Manifest } from '../../../kube/kind.js'
import type { Logger } from '../../../observe/logger.js'
import { resolvePaths } from '../../../runtime/children/initial.js'
import type { ChildOptions } from '../../../runtime/define/context-types.js'
import type { Controller, Source } from '../../../runtime/define/controller-types.js'
import { isController } from '../../../runtime/define/define-controller.js'
import type { ManagerOptions } from '../../../runtime/manager/types.js'
import { asCaller } from '../../confinement/confinement.js'
import type { ProcessOptions } from './environment.js'

/** The options of a manager under check. `resyncSource` is added to each controller that has a `resync`. */
export const managerOptionsOf = (
  { definitions, namespaces, onInitial, note }: ProcessOptions,
  isAlive: () => boolean,
  resyncSource?: Source,
): ManagerOptions => ({
  controllers: definitions.map((each) =>
    isController(each) ? observed(each, onInitial, resyncSource) : each,
  ),
  namespaces,
  log: loggerFor((line) => isAlive() && note(`log: ${line}`)),
  // A loop that is slowed down would look settled, and the check is there to find loops.
  throttle: false,
  webhooks: { address: '0' },
})

/** The same controller, which tells of its `initial` values, since those leave no mark in the cluster. */
function observed(
  controller: Controller,
  onInitial: ProcessOptions['onInitial'],
  resyncSource: Source | undefined,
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
    return asCaller(`${controller.kind.kind} ${object.metadata.name}`, () =>
      options.reconcile(object, Object.assign(ctx, { apply: observedApply })),
    )
  }
  return {
    ...controller,
    options: {
      ...options,
      reconcile,
      // The default one is a last resort, and would hide that a change wakes nobody.
      resync,
      sources: resyncSource && toMs(resync) > 0 ? [...sources, resyncSource] : sources,
    },
  }
}

/** Of each line, a timeline has only the message and the error. */
function loggerFor(write: (line: string) => void): Logger {
  function log(first: unknown, message: unknown = first): void {
    const error = isFields(first) ? first.error : undefined
    write(typeof error === 'string' ? `${String(message)} (${error})` : String(message))
  }
  const logger: Logger = { level: 'info', debug() {}, info: log, warn: log, error: log, child: () => logger }
  return logger
}
