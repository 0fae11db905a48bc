import type { ControllerDeps } from '../reconcile/deps.js'
import type { Feature } from '../reconcile/feature.js'

/** Gives `undefined` for a controller that does not use the feature, which then costs it nothing. */
type Factory = (deps: ControllerDeps) => Feature | undefined

const factories: Factory[] = []

export const defineFeature = (factory: Factory): void => void factories.push(factory)

export const featuresFor = (deps: ControllerDeps): Feature[] =>
  factories.flatMap((factory) => factory(deps) ?? [])
