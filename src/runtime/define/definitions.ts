import { resourceName } from '../../kube/kind.js'
import type { Resource } from '../../resource/resource-types.js'
import { isOwnResource } from '../../resource/resource.js'
import { hasConverters } from '../../resource/versions.js'
import type { Admission } from './admission-types.js'
import type { Controller } from './controller-types.js'
import { isAdmission } from './define-admission.js'
import { configOf, isController } from './define-controller.js'

/** What a module exports and a manager runs: the result of `defineController` or of `defineAdmission`. */
export type Definition = Controller | Admission

export const isDefinition = (value: unknown): value is Definition => isController(value) || isAdmission(value)

export const controllersIn = (definitions: readonly Definition[]): Controller[] =>
  definitions.filter(isController)

export const admissionsIn = (definitions: readonly Definition[]): Admission[] =>
  definitions.filter(isAdmission)

/** The resources that these definitions use, and whose CRDs are ours to make. */
export function resourcesOf(definitions: readonly Definition[]): Resource[] {
  const kinds = [
    ...admissionsIn(definitions).flatMap(({ kind, handlers }) => [kind, ...(handlers.reads ?? [])]),
    ...controllersIn(definitions)
      .map(configOf)
      .flatMap(({ kind, owns, watches, options }) => [
        kind,
        ...[...owns, ...watches].map((entry) => entry.kind),
        ...(options.reads ?? []),
      ]),
  ]
  return [...new Map(kinds.filter(isOwnResource).map((kind) => [resourceName(kind), kind])).values()]
}

export const hasWebhooks = (definitions: readonly Definition[]): boolean =>
  definitions.some(isAdmission) ||
  resourcesOf(definitions).some(({ definition }) => hasConverters(definition))
