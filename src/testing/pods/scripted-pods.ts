import { randomBytes } from 'node:crypto'
import { createClient } from '../../kube/client.js'
import type { ObjectRef } from '../../kube/kind.js'
import { Node, Pod } from '../../kube/kinds.js'
import { systemClock } from '../../observe/index.js'
import { refuseUnknownOptions } from '../../base/options.js'
import { listenOnFreePort } from '../ports.js'
import { Kubelet, type KubeletOptions } from './kubelet.js'
import { createLogServer } from './log-server.js'
import type { PodOutcome } from './outcome.js'
import type { PodScript } from './pod-run.js'

/** Options of {@link startScriptedPods}. */
export interface ScriptedPodsOptions {
  /** An administrator's kubeconfig, for a cluster on this machine that has no real node. */
  kubeconfig: string
  /** Default: every namespace. */
  namespace?: string
  /** Called once for each new pod, and again when one of its images changes. Default: a script that returns nothing. */
  script?: PodScript
}

/** A fake scheduler and kubelet. */
export interface ScriptedPods extends AsyncDisposable {
  /** Every pod that it has started, in order, as it was before it started. Deleted pods stay in the list. */
  readonly started: readonly Pod[]
  /** Ends a pod from `started`, unless it has ended, and resolves once its status says so. Default: exit 0. */
  end(pod: ObjectRef, outcome?: PodOutcome): Promise<void>
  /** Removes its Node. Rejects if the script has thrown. */
  stop(): Promise<void>
}

/**
 * Takes each new pod through the lifecycle that `script` gives, and runs no container. Statuses and logs go
 * through the real API server, so Jobs and Deployments react as usual.
 *
 * @example
 * const pods = await startScriptedPods({
 *   kubeconfig: cluster.kubeconfig,
 *   script: (pod) => (pod.metadata.name.startsWith('bad') ? { exitCode: 1, log: 'no\n' } : { exitCode: 0 }),
 * })
 */
export async function startScriptedPods(options: ScriptedPodsOptions): Promise<ScriptedPods> {
  refuseUnknownOptions('startScriptedPods', options, ['kubeconfig', 'namespace', 'script'])
  return startScriptedKubelet(options, () => true)
}

export interface ScriptedKubelet extends ScriptedPods {
  /** Whether a write to the pod is queued or in flight. */
  readonly hasPendingWrite: (pod: Pod) => boolean
  /** Makes a running pod's readiness probe fail, or pass again. */
  setReady(pod: ObjectRef, ready: boolean): Promise<void>
}

/** As `startScriptedPods`, but only for the pods that `accepts` selects. */
export async function startScriptedKubelet(
  options: ScriptedPodsOptions & Pick<KubeletOptions, 'stopsInMs'>,
  accepts: (pod: Pod) => boolean,
): Promise<ScriptedKubelet> {
  const { kubeconfig, namespace, script, stopsInMs } = options
  const client = createClient({ kubeconfig, namespace, fieldManager: 'scripted-kubelet' })
  const node = `scripted-${randomBytes(4).toString('hex')}`
  const kubelet = new Kubelet({
    client,
    clock: systemClock,
    random: Math.random,
    node,
    script,
    accepts,
    stopsInMs,
  })
  const { signal } = kubelet

  async function watchPods(): Promise<void> {
    for await (const event of client.watch(Pod, { namespace, signal })) {
      if (event.type === 'DELETED') kubelet.observeRemoval(event.object)
      else if ('object' in event) kubelet.observe(event.object)
    }
  }

  const logs = createLogServer(kubelet)
  async function close(): Promise<void> {
    logs.close().closeAllConnections()
    await client.close()
  }
  try {
    await client.create(Node, nodeManifest(node, await listenOnFreePort(logs)))
  } catch (error) {
    await close()
    throw error
  }
  kubelet.inBackground(watchPods())

  async function stop(): Promise<void> {
    if (signal.aborted) return
    try {
      kubelet.stop()
    } finally {
      // The cluster may have been stopped first.
      await client.delete(Node, node).catch(() => {})
      await close()
    }
  }

  return {
    started: kubelet.started,
    hasPendingWrite: kubelet.hasPendingWrite,
    end: (pod, outcome) => kubelet.end(pod, outcome),
    setReady: (pod, ready) => kubelet.setReady(pod, ready),
    stop,
    [Symbol.asyncDispose]: stop,
  }
}

const nodeManifest = (name: string, port: number) => ({
  metadata: { name },
  status: {
    addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
    daemonEndpoints: { kubeletEndpoint: { Port: port } },
    conditions: [{ type: 'Ready', status: 'True' }],
  },
})
