import { findClusterConfig } from '../../../kube/auth/kubeconfig.js'
import { createClient, HttpClient } from '../../../kube/client.js'
import { resourceName, type Kind } from '../../../kube/kind.js'
import { CustomResourceDefinition, Namespace, Pod } from '../../../kube/kinds.js'
import { ManualClock, systemClock } from '../../../observe/index.js'
import { startCluster } from '../../cluster.js'
import { applyManifests } from '../../install.js'
import { startScriptedKubelet, type ScriptedKubelet } from '../../pods/scripted-pods.js'
import type { Fault } from '../../proxy/faults.js'
import { openProxy } from '../../proxy/proxy.js'
import { connectUpstream, type Upstream } from '../../proxy/upstream.js'
import type { RunRequest, Settle } from '../run/backend.js'
import type { ProcessOptions, RunEnvironment, ScenarioAccess } from '../run/environment.js'
import { isRunNamespace } from '../run/run-scope.js'
import { Run } from '../run/run.js'
import { touch } from '../run/touch.js'
import type { Scenario } from '../scenario/scenario.js'
import { takeOverNamespace } from './namespaces.js'
import { ObjectCache } from './object-cache.js'
import type { ProxyOptions, RealProcess } from './process-proxy.js'
import { RunCleaner } from './run-cleaner.js'
import { waitUntilSettled } from './settle.js'

/** What differs between the runs of a module and those of a program. */
export interface Host extends Pick<
  RunEnvironment,
  'deletesAtEnd' | 'hasChanged' | 'output' | 'missingPermissions'
> {
  /** It is created if it is named as a run's own. */
  namespace: string
  createProcess(options: ProcessOptions & ProxyOptions, clock: ManualClock): Promise<RealProcess>
}

/** A real cluster, and what the runs of one check share in it. */
export class RealCluster {
  readonly objects: ObjectCache
  /** Every run starts at the same time, or a controller that reads the clock would end each in another state. */
  readonly #openedAt = Date.now()

  private constructor(
    private readonly scenario: Scenario,
    readonly kubeconfig: string,
    readonly admin: HttpClient,
    /** Shared by all proxies, since TLS handshakes would otherwise be half of a run's cost. */
    readonly upstream: Upstream,
    private readonly pods: ScriptedKubelet,
    /** The runs under way. Other pods in the cluster are left alone, and requests for other runs are admitted. */
    readonly runs: Set<Run>,
    /** In the order in which they were opened. */
    private readonly closers: (() => unknown)[],
  ) {
    this.objects = new ObjectCache(admin)
  }

  /** With no kubeconfig, it starts a private cluster. If `prepare` fails, the cluster is closed. */
  static async open<T>(
    scenario: Scenario,
    {
      kubeconfig: given,
      onProgress,
    }: { kubeconfig: string | undefined; onProgress: (message: string) => void },
    prepare: (cluster: RealCluster) => Promise<T>,
  ): Promise<T> {
    const runs = new Set<Run>()
    const closers: (() => unknown)[] = []
    try {
      const started =
        given === undefined ? await startCluster({ onProgress }) : { kubeconfig: given, stop() {} }
      const { kubeconfig } = started
      closers.push(() => started.stop())
      const upstream = await connectUpstream(kubeconfig)
      const admin = new HttpClient(findClusterConfig({ kubeconfig }), { fieldManager: 'evenkeel-check' })
      closers.push(() => (upstream.close(), admin.close()))
      const runOf = (pod: Pod) => [...runs].find(({ scope }) => scope.contains(pod))
      const pods = await startScriptedKubelet(
        { kubeconfig, script: (pod) => runOf(pod)?.podScript(pod) },
        (pod) => runOf(pod) !== undefined,
      )
      closers.push(() => pods.stop())
      const cluster = new RealCluster(
        scenario,
        kubeconfig,
        admin,
        { ...upstream, close() {} },
        pods,
        runs,
        closers,
      )
      await Promise.all(
        [Pod, Namespace].map((kind) => cluster.objects.watch({ ...kind, resource: kind.plural })),
      )
      return await prepare(cluster)
    } catch (error) {
      await closeAll(closers)
      throw error
    }
  }

  async withRun<T>(
    host: Host,
    { disturbance }: RunRequest,
    body: (run: Run, settle: Settle) => Promise<T>,
  ): Promise<T> {
    const clock = new ManualClock(this.scenario.startTime ?? this.#openedAt)
    const namespaces = new Set<string>()
    const environment = this.#environmentWith(host, clock, namespaces)
    const run = new Run(environment, this.scenario, disturbance)
    const cleaner = new RunCleaner(this.admin, this.objects, run.scope, namespaces)
    try {
      if (isRunNamespace(host.namespace)) {
        await this.admin.create(Namespace, { metadata: { name: host.namespace } })
        await environment.onNamespace(host.namespace)
      }
      await run.setUp()
      this.runs.add(run)
      return await body(run, (options) => waitUntilSettled({ run, cleaner, clock }, options))
    } finally {
      await run.close().finally(() => (this.runs.delete(run), cleaner.clear()))
    }
  }

  crdOf(kind: Kind): Promise<CustomResourceDefinition | undefined> {
    return this.admin.get(CustomResourceDefinition, resourceName(kind))
  }

  onClose(close: () => unknown): void {
    this.closers.push(close)
  }

  close(): Promise<void> {
    return closeAll(this.closers)
  }

  /** @param namespaces takes those that the run creates */
  #environmentWith(host: Host, clock: ManualClock, namespaces: Set<string>): RunEnvironment<RealProcess> {
    const { admin, upstream, pods, objects } = this
    const { namespace } = host
    return {
      ...host,
      objects,
      clock: systemClock,
      pods,
      replicas: 1,
      connect: (rule) => this.#connect(namespace, rule),
      createProcess(options) {
        const send: Upstream['send'] = (method, path, ...rest) =>
          upstream.send(method, options.view?.rewritten(method, path) ?? path, ...rest)
        return host.createProcess({ ...options, namespace, upstream: { ...upstream, send } }, clock)
      },
      advance: (duration) => clock.advance(duration),
      onNamespace: (name) => (namespaces.add(name), takeOverNamespace({ admin, upstream }, name)),
      touch: (request) => touch(admin, objects, request),
    }
  }

  async #connect(namespace: string, rule: Fault): Promise<ScenarioAccess> {
    // TLS is costly, and only another client than ours needs it.
    const { hasFunctions, pods } = this.scenario
    const proxy = await openProxy(this.upstream, { namespace, tls: hasFunctions || pods !== undefined })
    const { kubeconfig } = proxy
    proxy.inject({}, rule)
    const client = createClient({ kubeconfig, fieldManager: 'scenario' })
    return {
      place: { namespace, kubeconfig, client },
      apply: (manifests) => applyManifests({ kubeconfig, namespace }, manifests),
      close: () => client.close().then(() => proxy.stop()),
    }
  }
}

/** In reverse order. Each is closed, even if another fails. */
async function closeAll(closers: (() => unknown)[]): Promise<void> {
  const close = closers.pop()
  if (!close) return
  try {
    await close()
  } finally {
    await closeAll(closers)
  }
}
