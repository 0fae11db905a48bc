import type { Strategy } from '../strategy.js'
import type { CustomType, ResourceType, Stored } from '../types.js'

export function customStrategy(_type: ResourceType, _custom: CustomType): Strategy<Stored> {
  return {
    generation: (object) => ({ ...object, metadata: undefined }),
    keptInStatusWrite: ['metadata'],
  }
}
