import { isOwnResource } from '../../resource/resource.js'
import { featuresFor } from '../features/index.js'
import { Identity } from '../ownership/identity.js'
import type { ControllerDeps, ManagerDeps } from '../reconcile/deps.js'
import type { Feature } from '../reconcile/feature.js'
import { MemoryStatusStore } from '../reconcile/memory-status-store.js'
import { SubresourceStatusStore } from '../reconcile/subresource-status-store.js'
import { KeyStates } from '../state/key-states.js'
import { EchoFilter } from '../watches/echo-filter.js'
import { ReadTracker } from '../watches/read-tracker.js'
import { Watches } from '../watches/watches.js'

/** Makes what the reconciles of one controller need, apart from whatever decides when they run. */
export function assemble(
  shared: ManagerDeps,
  own: Pick<ControllerDeps, 'config' | 'queue' | 'isHeld' | 'isSplit' | 'observer'>,
): { deps: ControllerDeps; features: Feature[] } {
  const { config } = own
  const { name, kind, fieldManager, options } = config
  const states = new KeyStates()
  const deps: ControllerDeps = {
    ...shared,
    ...own,
    states,
    identity: new Identity(config, shared.program),
    log: shared.log.child({ controller: name }),
    watches: new Watches(config, shared.cache),
    readTracker: new ReadTracker(states),
    echoFilter: new EchoFilter(name, states),
    status: isOwnResource(kind)
      ? new SubresourceStatusStore(kind, fieldManager, shared.world.clock, options.changeTimeField)
      : new MemoryStatusStore(kind, states),
  }
  return { deps, features: featuresFor(deps) }
}
