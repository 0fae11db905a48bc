import { randomBytes } from 'node:crypto'
import { text } from 'node:stream/consumers'
import { findClusterConfig } from '../../../kube/auth/kubeconfig.js'
import { createClient, HttpClient } from '../../../kube/client.js'
import { resourceName, type Kind } from '../../../kube/kind.js'
import { CustomResourceDefinition, Namespace, Pod } from '../../../kube/kinds.js'
import { ManualClock, systemClock } from '../../../observe/index.js'
import type { Definition } from '../../../runtime/define/definitions.js'
import { startCluster } from '../../cluster.js'
import { applyManifests, installCrds } from '../../install.js'
import { startScriptedKubelet, type ScriptedKubelet } from '../../pods/scripted-pods.js'
import type { Fault } from '../../proxy/faults.js'
import { openProxy } from '../../proxy/proxy.js'
import { parseRequest } from '../../proxy/request.js'
import { connectUpstream, type Upstream } from '../../proxy/upstream.js'
import type { Backend, RunRequest, Settle } from '../run/backend.js'
import type { ProcessOptions, RunEnvironment, ScenarioAccess } from '../run/environment.js'
import { Run } from '../run/run.js'
import { touch } from '../run/touch.js'
import type { Scenario } from '../scenario/scenario.js'
import { createGeneratedUser } from './generated-user.js'
import { createManagerProcess } from './manager-process.js'
import { takeOverNamespace } from './namespaces.js'
import { ObjectCache } from './object-cache.js'
import type { RealProcess } from './process-proxy.js'
import { Program, programNamespace } from './program.js'
import { RunCleaner } from './run-cleaner.js'
import { waitUntilSettled } from './settle.js'
import { serveWebhooksOfRuns } from './webhooks.js'

/** A real cluster, and what the runs of one check share in it. */
export class RealBackend implements Backend {
  readonly isSimulated = false
  /** The runs under way. Other pods in the cluster are left alone, and requests for other runs are admitted. */
  readonly #runs: Set<Run>
  /** In the order in which they were opened. */
  readonly #closers: (() => unknown)[]
  readonly #objects: ObjectCache
  /** With `exec`, what runs in place of a manager. */
  #program: Program | undefined
  #user: Promise<string> | undefined

  private constructor(
    private readonly scenario: Scenario,
    private readonly kubeconfig: string,
    private readonly admin: HttpClient,
    /** Shared by all proxies, since TLS handshakes would otherwise be half of a run's cost. */
    private readonly upstream: Upstream,
    private readonly pods: ScriptedKubelet,
    shared: { runs: Set<Run>; closers: (() => unknown)[] },
  ) {
    this.#runs = shared.runs
    this.#closers = shared.closers
    this.#objects = new ObjectCache(admin)
  }

  /** With no kubeconfig, it starts a private cluster. */
  static async open(
    scenario: Scenario,
    given: string | undefined,
    onProgress: (message: string) => void,
  ): Promise<RealBackend> {
    const runs = new Set<Run>()
    const closers: (() => unknown)[] = []
    try {
      const cluster =
        given === undefined ? await startCluster({ onProgress }) : { kubeconfig: given, stop() {} }
      const { kubeconfig } = cluster
      closers.push(() => cluster.stop())
      const upstream = await connectUpstream(kubeconfig)
      const admin = new HttpClient(findClusterConfig({ kubeconfig }), { fieldManager: 'evenkeel-check' })
      closers.push(() => (upstream.close(), admin.close()))
      const runOf = (pod: Pod) => [...runs].find(({ scope }) => scope.contains(pod))
      const pods = await startScriptedKubelet(
        { kubeconfig, script: (pod) => runOf(pod)?.podScript(pod) },
        (pod) => runOf(pod) !== undefined,
      )
      closers.push(() => pods.stop())
      const shared = { ...upstream, close() {} }
      const backend = new RealBackend(scenario, kubeconfig, admin, shared, pods, { runs, closers })
      await backend.#prepare()
      return backend
    } catch (error) {
      await closeAll(closers)
      throw error
    }
  }

  async withRun<T>({ disturbance }: RunRequest, body: (run: Run, settle: Settle) => Promise<T>): Promise<T> {
    const clock = new ManualClock(this.scenario.startTime)
    const namespaces = new Set<string>()
    const environment = this.#environmentWith(clock, namespaces)
    const run = new Run(environment, this.scenario, disturbance)
    const cleaner = new RunCleaner(this.admin, run.scope, namespaces)
    try {
      if (!this.#program) {
        await this.admin.create(Namespace, { metadata: { name: environment.namespace } })
        await environment.onNamespace(environment.namespace)
      }
      await run.setUp()
      this.#runs.add(run)
      if (!this.#program) await this.#install(run.definitions)
      return await body(run, (options) => waitUntilSettled({ run, cleaner, clock }, options))
    } finally {
      await run.close().finally(() => (this.#runs.delete(run), cleaner.clear()))
    }
  }

  async definitions(): Promise<Definition[]> {
    return this.#program ? [] : this.withRun({}, (run) => Promise.resolve(run.definitions))
  }

  crdOf(kind: Kind): Promise<CustomResourceDefinition | undefined> {
    return this.admin.get(CustomResourceDefinition, resourceName(kind))
  }

  close(): Promise<void> {
    return closeAll(this.#closers)
  }

  async #prepare(): Promise<void> {
    const { exec, crds, quietMs, stepTimeoutMs } = this.scenario
    await Promise.all([Pod, Namespace].map((kind) => this.#objects.watch({ ...kind, resource: kind.plural })))
    await applyManifests({ kubeconfig: this.kubeconfig }, crds)
    if (exec === undefined) return
    const program = (this.#program = await Program.open(exec, this.admin))
    this.#closers.push(() => program.close())
    await program.tryOut(this.upstream, quietMs, stepTimeoutMs)
  }

  /** Installs the CRDs and the permissions, and serves the webhooks, once. Resolves to the user that has those. */
  #install(definitions: readonly Definition[]): Promise<string> {
    const { kubeconfig, admin } = this
    return (this.#user ??= (async () => {
      await installCrds({ kubeconfig }, definitions)
      this.#closers.push(await serveWebhooksOfRuns({ kubeconfig, admin }, definitions, this.#runs))
      const user = await createGeneratedUser({ kubeconfig, admin }, definitions)
      this.#closers.push(() => user.remove())
      return user.name
    })())
  }

  /** @param namespaces takes those that the run creates */
  #environmentWith(clock: ManualClock, namespaces: Set<string>): RunEnvironment<RealProcess> {
    const { admin, upstream, pods } = this
    const namespace = this.#program ? programNamespace : `check-${randomBytes(5).toString('hex')}`
    return {
      namespace,
      objects: this.#objects,
      clock: systemClock,
      pods,
      replicas: 1,
      connect: (rule) => this.#connect(namespace, rule),
      createProcess: (options) => this.#createProcess(namespace, clock, options),
      advance: (duration) => clock.advance(duration),
      onNamespace: (name) => (namespaces.add(name), takeOverNamespace({ admin, upstream }, name)),
      touch: (request) => touch(admin, this.#objects, request),
    }
  }

  async #connect(namespace: string, rule: Fault): Promise<ScenarioAccess> {
    const proxy = await openProxy(this.upstream, { namespace, tls: true })
    const { kubeconfig } = proxy
    proxy.inject({}, rule)
    const client = createClient({ kubeconfig, fieldManager: 'scenario' })
    return {
      place: { namespace, kubeconfig, client },
      apply: (manifests) => applyManifests({ kubeconfig, namespace }, manifests),
      close: () => client.close().then(() => proxy.stop()),
    }
  }

  async #createProcess(namespace: string, clock: ManualClock, options: ProcessOptions): Promise<RealProcess> {
    const { view, denials, definitions } = options
    const send: Upstream['send'] = (method, path, ...rest) =>
      this.upstream.send(method, view?.rewritten(method, path) ?? path, ...rest)
    if (this.#program)
      return this.#program.createProcess({ ...options, namespace, upstream: { ...this.upstream, send } })
    const user = await this.#install(definitions)
    const sendAsUser: Upstream['send'] = (method, path, headers, body) =>
      denials.sendAs(user, parseRequest(method, path), {
        send: (more) => send(method, path, { ...headers, ...more }, body),
        codeOf: ({ statusCode }) => statusCode,
        textOf: (response) => text(response),
      })
    return createManagerProcess(
      { ...options, namespace, upstream: { ...this.upstream, send: sendAsUser } },
      clock,
    )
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
