import { UsageError } from '../../base/usage-error.js'
import { keyOf } from '../../kube/kind.js'
import type { Controller } from '../../runtime/define/controller-types.js'
import { Confinement, describeRefusal } from '../../testing/confinement/confinement.js'
import { isServer } from '../../testing/confinement/targets.js'

export const advice = 'Skip such a call when ctx.dryRun is true, or pass --allow-outside to make it for real.'

/** It lasts as long as the process, so that a timer which a reconcile has left makes no call either. */
export const confineTo = (server: URL, allowOutside = false): Confinement =>
  new Confinement({ allows: (target) => allowOutside || isServer(target, server), advice })

/** A module that fails for want of a connection may not say so itself. */
export async function loadConfined<T>(confinement: Confinement, load: () => Promise<T>): Promise<T> {
  try {
    return await confinement.run('the top level of a module', load)
  } catch (cause) {
    const [refusal] = confinement.refusals
    if (!refusal) throw cause
    const fix = 'Connect when a reconcile needs it, or pass --allow-outside.'
    throw new UsageError(`${describeRefusal(refusal)} ${fix}`, { cause })
  }
}

/** The same controller, whose refusals name the object that was being reconciled. */
export const namingCallers = (controller: Controller, confinement: Confinement): Controller => ({
  ...controller,
  options: {
    ...controller.options,
    reconcile: (object, ctx) =>
      confinement.run(`${controller.kind.kind} ${keyOf(object.metadata)}`, () =>
        controller.options.reconcile(object, ctx),
      ),
  },
})
