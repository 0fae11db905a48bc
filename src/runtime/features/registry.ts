import type { AnyControllerOptions } from '../define/controller-types.js'
import type { ControllerDeps } from '../reconcile/deps.js'
import type { Feature } from '../reconcile/feature.js'

/** Gives `undefined` for a controller that does not use the feature, which then costs it nothing. */
type Factory = (deps: ControllerDeps) => Feature | undefined

const factories: Factory[] = []
const loaders: (() => Promise<Factory>)[] = []

export const defineFeature = (factory: Factory): void => void factories.push(factory)

/** For a large feature. Its code is loaded when a controller that uses it starts. */
export function defineLazyFeature(
  isUsed: (options: AnyControllerOptions) => boolean,
  load: () => Promise<Factory>,
): void {
  let loading: Promise<Factory> | undefined
  const loadOnce = (): Promise<Factory> => (loading ??= load())
  loaders.push(loadOnce)
  defineFeature((deps) => {
    if (!isUsed(deps.config.options)) return undefined
    const feature: Feature = { prepare: async () => void Object.assign(feature, (await loadOnce())(deps)) }
    return feature
  })
}

/** A simulation calls this first, since no file may be awaited on its clock. */
export const loadEveryFeature = async (): Promise<void> =>
  void (await Promise.all(loaders.map((load) => load())))

export const featuresFor = (deps: ControllerDeps): Feature[] =>
  factories.flatMap((factory) => factory(deps) ?? [])
