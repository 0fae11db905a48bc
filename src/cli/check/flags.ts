import type { AnyFakes, AnyOptions } from '../../testing/check/scenario/scenario.js'
import type { CheckOptions, ControllerSource, FaultName } from '../../testing/index.js'

type NotOnCommandLine =
  'setup' | 'controllers' | 'apply' | 'steps' | 'invariants' | 'atRest' | 'pods' | 'faults'

export interface Flags extends Omit<CheckOptions, NotOnCommandLine | 'kubeconfig' | 'onProgress'> {
  apply?: string[]
  steps?: string
  fault?: FaultName[]
  junit?: string
  acceptAll?: boolean
}

export function optionsOf(modules: string[], { fault, ...flags }: Omit<Flags, 'junit'>): AnyOptions {
  const controllers = [...new Set(modules)].map((module): ControllerSource<AnyFakes> => {
    if (module.includes('.')) return module
    const loading = import('../modules.js')
    return async () => (await loading).loadControllers([module])
  })
  return { ...flags, faults: fault, controllers: modules.length > 0 ? controllers : undefined }
}
