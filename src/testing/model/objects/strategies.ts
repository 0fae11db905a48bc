import type { KubeObject } from '../../../kube/kind.js'
import { builtInStrategies } from './built-in/strategies.js'
import { Decoder } from './built-in/decode.js'
import { customStrategy } from './custom/strategy.js'
import { pathsOf, type Paths } from './managed-fields/field-set.js'
import { shapeOf } from './resource-types.js'
import type { Strategy } from './strategy.js'
import type { ResourceType, Stored } from './types.js'

const strategies = new WeakMap<ResourceType, Strategy<Stored>>()

export function strategyOf(type: ResourceType): Strategy<Stored> {
  let strategy = strategies.get(type)
  if (!strategy)
    strategies.set(type, (strategy = type.custom ? customStrategy(type.custom) : builtInStrategy(type)))
  return strategy
}

function builtInStrategy(type: ResourceType): Strategy<Stored> {
  const own: Strategy<KubeObject> | undefined = builtInStrategies[type.kind]
  const shape = shapeOf(type).fields?.get('status')
  const empty = shape && new Decoder().struct({}, shape)
  return { firstStatus: () => empty, ...(own as Strategy<Stored> | undefined) }
}

export const hasStatus = (type: ResourceType): boolean => type.subresources.includes('status')

export const keptInStatusWrite = (type: ResourceType): string[] => [
  'spec',
  ...(strategyOf(type).keptInStatusWrite ?? []),
]

const status = pathsOf('status')

/** The fields that a write cannot come to own, because the kind's strategy undoes its changes to them. */
export function ignoredFields(type: ResourceType, subresource: string | undefined): Paths {
  if (subresource === 'status') return pathsOf(...keptInStatusWrite(type))
  return hasStatus(type) ? status : undefined
}
