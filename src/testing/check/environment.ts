import { HttpClient } from '../../kube/client.js'
import { Namespace, Pod } from '../../kube/kinds.js'
import { findClusterConfig } from '../../kube/auth/kubeconfig.js'
import type { Definition } from '../../runtime/define/definitions.js'
import { installCrds } from '../install.js'
import type { PodScript } from '../pods/pod-run.js'
import { startScriptedKubelet, type ScriptedKubelet } from '../pods/scripted-pods.js'
import { connectUpstream, type Upstream } from '../proxy/upstream.js'
import { ObjectCache } from './object-cache.js'
import { serveWebhooksOfRuns, type AdmittingRun } from './webhooks.js'

interface PodOwner {
  owns(pod: Pod): boolean
  script: PodScript
}

/** What the runs of one check share. */
export interface CheckEnvironment {
  readonly kubeconfig: string
  readonly admin: HttpClient
  /** Shared by all proxies, since TLS handshakes would otherwise be half of a run's cost. */
  readonly upstream: Upstream
  readonly cache: ObjectCache
  readonly pods: ScriptedKubelet
  /** The runs under way. Other pods in the cluster are left alone. */
  readonly podOwners: Set<PodOwner>
  /** Requests that belong to none of these runs are allowed. */
  readonly admitting: Set<AdmittingRun>
  /** Installs the CRDs and serves the webhooks. Only the first call does anything. */
  install(definitions: readonly Definition[]): Promise<void>
  close(): Promise<void>
}

export async function openEnvironment(kubeconfig: string): Promise<CheckEnvironment> {
  const upstream = await connectUpstream(kubeconfig)
  const admin = new HttpClient(findClusterConfig({ kubeconfig }), { fieldManager: 'evenkeel-check' })
  const cache = new ObjectCache(admin)
  const podOwners = new Set<PodOwner>()
  const ownerOf = (pod: Pod) => [...podOwners].find((owner) => owner.owns(pod))
  const pods = await startScriptedKubelet(
    { kubeconfig, script: (pod) => ownerOf(pod)?.script(pod) },
    (pod) => ownerOf(pod) !== undefined,
  )
  const admitting = new Set<AdmittingRun>()
  let stopWebhooks: (() => Promise<void>) | undefined
  async function install(definitions: readonly Definition[]): Promise<void> {
    await installCrds({ kubeconfig }, definitions)
    stopWebhooks = await serveWebhooksOfRuns({ kubeconfig, admin }, definitions, admitting)
  }
  async function close(): Promise<void> {
    await stopWebhooks?.()
    upstream.close()
    await admin.close()
    await pods.stop()
  }
  try {
    await Promise.all([Pod, Namespace].map((kind) => cache.watch({ ...kind, resource: kind.plural })))
  } catch (error) {
    await close()
    throw error
  }
  let installed: Promise<void> | undefined
  return {
    ...{ kubeconfig, admin, cache, pods, podOwners, admitting, close },
    upstream: { ...upstream, close() {} },
    install: (definitions) => (installed ??= install(definitions)),
  }
}
