import { isController } from '../../../runtime/define/define-controller.js'
import type { Definition } from '../../../runtime/define/definitions.js'
import type { Outside } from '../../../runtime/define/outside-types.js'
import { watchingCalls, type CallHooks } from './calls.js'
import type { RealLag } from './real-lag.js'

/** The same definition, whose outside resources' handlers meet the faults of a fake's methods. */
export function watchingHandlers(definition: Definition, hooks: CallHooks, lag?: RealLag): Definition {
  if (!isController(definition) || !definition.options.outside) return definition
  // Calls take turns for the invariants, so a handler that took one would hold up the fakes that it calls.
  const outOfTurn: CallHooks = { ...hooks, around: (_, make) => make() }
  const outside = definition.options.outside.map((resource) =>
    watched(lag?.around(resource) ?? resource, outOfTurn),
  )
  return { ...definition, options: { ...definition.options, outside } }
}

function watched(resource: Outside, hooks: CallHooks): Outside {
  async function call<T>(handler: string, make: () => T | PromiseLike<T>): Promise<T> {
    // In a list, the result is left as it is.
    const method = async (): Promise<[T]> => [await make()]
    const name = `outside.${resource.name}.${handler}`
    const [result] = await (watchingCalls({ [name]: method }, hooks)[name] ?? method)()
    return result
  }
  return {
    ...resource,
    connect: resource.connect && ((...args) => call('connect', () => resource.connect?.(...args))),
    create: (...args) => call('create', () => resource.create(...args)),
    find: resource.find && ((...args) => call('find', () => resource.find?.(...args))),
    read: (...args) => call('read', () => resource.read(...args)),
    update: resource.update && ((...args) => call('update', () => resource.update?.(...args))),
    delete: (...args) => call('delete', () => resource.delete(...args)),
  }
}
