import { HttpClient } from '../../../kube/client.js'
import { Namespace, Pod } from '../../../kube/kinds.js'
import { findClusterConfig } from '../../../kube/auth/kubeconfig.js'
import type { Definition } from '../../../runtime/define/definitions.js'
import { installCrds } from '../../install.js'
import type { PodScript } from '../../pods/pod-run.js'
import { startScriptedKubelet, type ScriptedKubelet } from '../../pods/scripted-pods.js'
import { connectUpstream, type Upstream } from '../../proxy/upstream.js'
import { Program } from '../process/program.js'
import { createGeneratedUser, type GeneratedUser } from './permissions.js'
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
  /** With `exec`, what runs in place of a manager. */
  readonly program: Program | undefined
  /** Installs the CRDs and the permissions, and serves the webhooks. Only the first call does anything. */
  install(definitions: readonly Definition[]): Promise<GeneratedUser>
  close(): Promise<void>
}

export async function openEnvironment(
  kubeconfig: string,
  exec: string | undefined,
): Promise<CheckEnvironment> {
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
  let user: GeneratedUser | undefined
  let program: Program | undefined
  async function install(definitions: readonly Definition[]): Promise<GeneratedUser> {
    await installCrds({ kubeconfig }, definitions)
    stopWebhooks = await serveWebhooksOfRuns({ kubeconfig, admin }, definitions, admitting)
    return (user = await createGeneratedUser({ kubeconfig, admin }, definitions))
  }
  async function close(): Promise<void> {
    await Promise.all([program?.close(), stopWebhooks?.(), user?.remove()])
    upstream.close()
    await admin.close()
    await pods.stop()
  }
  try {
    await Promise.all([Pod, Namespace].map((kind) => cache.watch({ ...kind, resource: kind.plural })))
    if (exec !== undefined) program = await Program.open(exec, admin)
  } catch (error) {
    await close()
    throw error
  }
  let installed: Promise<GeneratedUser> | undefined
  return {
    ...{ kubeconfig, admin, cache, pods, podOwners, admitting, program, close },
    upstream: { ...upstream, close() {} },
    install: (definitions) => (installed ??= install(definitions)),
  }
}
