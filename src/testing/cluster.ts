import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { UsageError } from '../observe/index.js'
import { refuseUnknownOptions } from '../base/options.js'
import { startInMemory } from './in-memory/start.js'
import { egressFlag } from './node/network.js'
import { startNode, type ClusterNode } from './node/node.js'
import { nodePrograms, whyNoNode } from './node/requirements.js'
import { provisionVolumes } from './node/volumes.js'
import { findPrograms } from './programs/find.js'
import { ControlPlane, controlPlanePrograms } from './cluster/control-plane.js'
import { kubeconfigOf, type Identity } from './cluster/identity.js'
import { Keeper } from './cluster/keeper.js'

/** Options of {@link startCluster}. */
export interface ClusterOptions {
  /**
   * Serves a model of Kubernetes from a thread of this process. It downloads nothing and starts no program, so it works
   * on any system. A request for something that the model does not cover gets a 501. Default: false.
   */
  inMemory?: boolean
  /** Adds a node on which pods really run. It needs Linux and root: see {@link whyNoNode}. Default: false. */
  node?: boolean
  /** More flags for kube-apiserver, such as `--feature-gates=WatchList=false`. Default: none. */
  apiServerFlags?: readonly string[]
  /** Is told in one line of each slow step, and of each thing that the model does not cover. Default: writes to standard error. */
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
  /** The path of each program. With `inMemory` it is empty. */
  readonly programs: Readonly<
    Record<'etcd' | 'kube-apiserver' | 'kube-controller-manager' | 'kubectl', string>
  >
  /** The real node, if one was asked for. */
  readonly node: ClusterNode | undefined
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
 * Starts a real etcd, kube-apiserver and kube-controller-manager, installing them first if need be. With `inMemory` it
 * starts a model of them instead.
 *
 * @example
 * const cluster = await startCluster()
 * const client = createClient({ kubeconfig: cluster.kubeconfig })
 * // …
 * await cluster.stop()
 */
export function startCluster(
  options: ClusterOptions & { node: true },
): Promise<Cluster & { readonly node: ClusterNode }>
/** Starts a private cluster, with a node only if `options.node` says so. */
export function startCluster(options?: ClusterOptions): Promise<Cluster>
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  refuseUnknownOptions('startCluster', options, ['inMemory', 'node', 'apiServerFlags', 'onProgress'])
  const { apiServerFlags = [], onProgress = (message) => console.error(message) } = options
  if (options.inMemory) {
    if (options.node || apiServerFlags.length > 0) {
      const other = options.node ? 'node' : 'apiServerFlags'
      throw new UsageError(
        `startCluster: ${other} needs real programs, and inMemory starts none. Give only one of them.`,
      )
    }
    const cluster = await startInMemory(onProgress)
    return {
      ...cluster,
      programs: {} as Cluster['programs'],
      node: undefined,
      [Symbol.asyncDispose]: cluster.stop,
    }
  }
  const problem = options.node && whyNoNode()
  if (problem) throw new UsageError(problem)
  const programs = await findPrograms(controlPlanePrograms, { onProgress })
  const forNode = options.node && (await findPrograms(nodePrograms, { onProgress }))
  const keeper = await Keeper.start()
  const plane = new ControlPlane(keeper, programs, [
    ...(forNode ? [egressFlag(keeper)] : []),
    ...apiServerFlags,
  ])
  let stopVolumes: (() => Promise<void>) | undefined
  const stop = () => Promise.all([stopVolumes?.(), keeper.close()]).then(() => {})
  let node: ClusterNode | undefined
  try {
    onProgress('Starting a private cluster…')
    await plane.start()
    if (forNode) {
      onProgress('Starting its node…')
      node = await startNode(keeper, plane, forNode)
      stopVolumes = provisionVolumes(plane.kubeconfig, join(keeper.directory, 'volumes'))
    }
  } catch (error) {
    await stop()
    throw error
  }
  return {
    kubeconfig: plane.kubeconfig,
    server: plane.server,
    directory: keeper.directory,
    programs,
    node,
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
