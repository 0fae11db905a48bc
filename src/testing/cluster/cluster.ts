import { randomUUID } from 'node:crypto'
import { findPrograms } from '../programs/find.js'
import { ControlPlane, controlPlanePrograms } from './control-plane.js'
import { kubeconfigOf, type Identity } from './identity.js'
import { Keeper } from './keeper.js'

/** Options of {@link startCluster}. */
export interface ClusterOptions {
  /** More flags for kube-apiserver, such as `--feature-gates=WatchList=false`. Default: none. */
  apiServerFlags?: readonly string[]
  /** Is told of each slow step, in one line. Default: writes to standard error. */
  onProgress?: (message: string) => void
}

/** A private Kubernetes cluster. */
export interface Cluster extends AsyncDisposable {
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string
  /** The API server's URL, on loopback. */
  readonly server: string
  /** Holds the cluster's state and each program's log. It goes when the cluster does. */
  readonly directory: string
  /** The path of each program. */
  readonly programs: Readonly<
    Record<'etcd' | 'kube-apiserver' | 'kube-controller-manager' | 'kubectl', string>
  >
  /** The path of a kubeconfig for a user or a service account, to test RBAC with. */
  kubeconfigFor(identity: Identity): Promise<string>
  /** Kills the API server. What it stored is kept. */
  stopApiServer(): Promise<void>
  /** Brings the API server back at the same address, and waits until it is ready. */
  startApiServer(): Promise<void>
  /** Makes garbage collection and quotas notice new CRDs now. By themselves they look every 30 s. */
  restartControllerManager(): Promise<void>
  /** Removes the cluster. That also happens when this process ends, in whatever way. */
  stop(): Promise<void>
}

/**
 * Starts a real etcd, kube-apiserver and kube-controller-manager, installing them first if need be.
 *
 * @example
 * const cluster = await startCluster()
 * const client = createClient({ kubeconfig: cluster.kubeconfig })
 * // …
 * await cluster.stop()
 */
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const { apiServerFlags = [], onProgress = (message) => console.error(message) } = options
  const programs = await findPrograms(controlPlanePrograms, { onProgress })
  const keeper = await Keeper.start()
  const plane = new ControlPlane(keeper, programs, apiServerFlags)
  const stop = () => keeper.close()
  try {
    onProgress('Starting a private cluster…')
    await plane.start()
  } catch (error) {
    await stop()
    throw error
  }
  return {
    kubeconfig: plane.kubeconfig,
    server: plane.server,
    directory: keeper.directory,
    programs,
    kubeconfigFor: async (identity) =>
      keeper.write(`kubeconfig-${randomUUID()}`, await kubeconfigOf(identity, plane)),
    stopApiServer: () => keeper.kill('kube-apiserver'),
    startApiServer: () => plane.startApiServer(),
    async restartControllerManager() {
      await keeper.kill('kube-controller-manager')
      await plane.startControllerManager()
    },
    stop,
    [Symbol.asyncDispose]: stop,
  }
}
