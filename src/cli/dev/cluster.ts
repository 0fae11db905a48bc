import { existsSync } from 'node:fs'
import { messageOf, UsageError } from '../../base/usage-error.js'
import { findClusterConfig } from '../../kube/auth/kubeconfig.js'
import { startCluster, type Cluster } from '../../testing/cluster.js'
import type { ClusterNode } from '../../testing/node/node.js'
import { whyNoNode } from '../../testing/node/requirements.js'
import { startScriptedPods } from '../../testing/pods/scripted-pods.js'

export interface ClusterFlags {
  node: boolean
  loadImage?: string[]
  scriptedPods?: boolean
  inMemory?: boolean
  kubeconfig?: string
}

/** The cluster that `evenkeel dev` works in: a private one, or the user's own. */
export interface DevCluster {
  readonly kubeconfig: string
  readonly node?: ClusterNode
  /** Has garbage collection and quotas discover new kinds now, where that is ours to do. */
  discoverKinds(): Promise<void>
  stop(): Promise<void>
}

type Print = (line: string) => void

export async function openCluster(flags: ClusterFlags, print: Print): Promise<DevCluster> {
  checkFlags(flags)
  const { kubeconfig, loadImage: archives = [], scriptedPods, inMemory } = flags
  if (kubeconfig === undefined) {
    const cluster = inMemory
      ? await startCluster({ inMemory, onProgress: print })
      : await startWithNodeIfPossible(flags.node && !scriptedPods, archives.length > 0, print)
    for (const archive of archives) await cluster.node?.loadImage({ archive })
    const pods = scriptedPods ? await startScriptedPods({ kubeconfig: cluster.kubeconfig }) : undefined
    if (inMemory && !scriptedPods && flags.node)
      print('Pods will not run. Use --scripted-pods to pretend that they do.')
    print(
      `The cluster is up. To use it:\n  export KUBECONFIG=${cluster.kubeconfig}\n  ${inMemory ? 'kubectl' : cluster.programs.kubectl} get namespaces`,
    )
    return {
      kubeconfig: cluster.kubeconfig,
      node: cluster.node,
      discoverKinds: () => cluster.restartControllerManager(),
      async stop() {
        await pods?.stop()
        await cluster.stop()
      },
    }
  }
  const { server } = findClusterConfig({ kubeconfig }).cluster
  print(`Using the cluster at ${server}. The CRDs and the objects that are applied stay there.`)
  return { kubeconfig, discoverKinds: () => Promise.resolve(), stop: () => Promise.resolve() }
}

function checkFlags({ node, loadImage = [], scriptedPods, inMemory, kubeconfig }: ClusterFlags): void {
  const given = Object.entries({
    '--kubeconfig': kubeconfig !== undefined,
    '--load-image': loadImage.length > 0,
    // None of these three has a node, so they agree.
    [inMemory ? '--in-memory' : scriptedPods ? '--scripted-pods' : '--no-node']:
      inMemory ?? scriptedPods ?? !node,
  }).flatMap(([flag, isGiven]) => (isGiven ? [flag] : []))
  if (given.length > 1)
    throw new UsageError(`${given.join(' and ')} ask for different clusters. Give only one of them.`)
  if (kubeconfig === '')
    throw new UsageError('--kubeconfig is empty. Give a path, or leave it out for a private cluster.')
  const missing = loadImage.find((archive) => !existsSync(archive))
  if (missing !== undefined)
    throw new UsageError(`${missing} is not a file. Make one with: docker save IMAGE --output image.tar`)
}

async function startWithNodeIfPossible(
  wanted: boolean,
  needed: boolean,
  onProgress: Print,
): Promise<Cluster> {
  let problem = wanted ? whyNoNode() : undefined
  if (wanted && !problem) {
    try {
      return await startCluster({ node: true, onProgress })
    } catch (error) {
      problem = `The node did not start (${messageOf(error).split('\n')[0]}).`
    }
  }
  const instead = 'Use --scripted-pods to pretend that they do, or --kubeconfig for a cluster of yours.'
  if (problem && needed)
    throw new UsageError(`Pods cannot run, so no image can be loaded. ${problem} ${instead}`)
  if (problem) onProgress(`Pods will not run. ${problem} ${instead}`)
  return startCluster({ onProgress })
}
