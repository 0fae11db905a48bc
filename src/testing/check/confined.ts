// A call to the outside would be repeated in every run, with faults between its steps.
import { UsageError } from '../../base/usage-error.js'
import { findClusterConfig } from '../../kube/auth/kubeconfig.js'
import { Confinement, describeRefusal } from '../confinement/confinement.js'
import { isLoopback, isServer } from '../confinement/targets.js'
import type { Backend } from './run/backend.js'

const advice = 'Give the controller a fake for it, or allow such calls with --allow-outside or allowOutside.'

export class OutsideCall extends UsageError {}

/** Runs the user's code with no connection but to the cluster and to loopback. Rejects if it has tried another. */
export async function confined<T>(
  caller: string,
  kubeconfig: string | undefined,
  work: () => Promise<T>,
): Promise<T> {
  const server =
    kubeconfig === undefined ? undefined : new URL(findClusterConfig({ kubeconfig }).cluster.server)
  const confinement = new Confinement({
    allows: (target) => isLoopback(target) || (server !== undefined && isServer(target, server)),
    advice,
  })
  // The code may have caught its error, and a finding that follows from that would mislead.
  return confinement.run(caller, work).finally(() => {
    const [refusal] = confinement.refusals
    confinement.end()
    if (refusal) throw new OutsideCall(`${describeRefusal(refusal)} ${advice}`)
  })
}

/** A simulation needs none of this, since it refuses every socket. */
export const confinedBackend = (backend: Backend, kubeconfig: string | undefined): Backend => ({
  isSimulated: backend.isSimulated,
  withRun: (request, body) => confined(caller, kubeconfig, () => backend.withRun(request, body)),
  definitions: () => confined(caller, kubeconfig, () => backend.definitions()),
  crdOf: (kind) => backend.crdOf(kind),
  runsAtOnce: (run) => backend.runsAtOnce?.(run) ?? 1,
})

const caller = 'a module, a fake or a step of the scenario'
