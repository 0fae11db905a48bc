import { randomBytes } from 'node:crypto'
import { text } from 'node:stream/consumers'
import type { Kind } from '../../../kube/kind.js'
import type { CustomResourceDefinition } from '../../../kube/kinds.js'
import type { Clock } from '../../../observe/index.js'
import type { Definition } from '../../../runtime/define/definitions.js'
import { applyManifests, installCrds } from '../../install.js'
import { parseRequest } from '../../proxy/request.js'
import type { Upstream } from '../../proxy/upstream.js'
import type { Backend, RunRequest, Settle } from '../run/backend.js'
import type { ProcessOptions } from '../run/environment.js'
import type { Run } from '../run/run.js'
import type { Scenario } from '../scenario/scenario.js'
import { RealCluster, type Host } from './cluster.js'
import { createGeneratedUser } from './generated-user.js'
import { createManagerProcess } from './manager-process.js'
import type { ProxyOptions, RealProcess } from './process-proxy.js'
import { serveWebhooksOfRuns } from './webhooks.js'

/** Runs modules in one real cluster, with a namespace for each run. */
export class RealBackend implements Backend {
  readonly isSimulated = false
  #user: Promise<string> | undefined

  private constructor(
    private readonly scenario: Scenario,
    private readonly cluster: RealCluster,
  ) {}

  /** With no kubeconfig, it starts a private cluster. */
  static open(
    scenario: Scenario,
    kubeconfig: string | undefined,
    onProgress: (message: string) => void,
  ): Promise<RealBackend> {
    return RealCluster.open(scenario, { kubeconfig, onProgress }, async (cluster) => {
      await applyManifests({ kubeconfig: cluster.kubeconfig }, scenario.crds)
      return new RealBackend(scenario, cluster)
    })
  }

  withRun<T>(request: RunRequest, body: (run: Run, settle: Settle) => Promise<T>): Promise<T> {
    const host: Host = {
      namespace: `check-${randomBytes(5).toString('hex')}`,
      createProcess: (options, clock) => this.#createProcess(options, clock),
    }
    return this.cluster.withRun(host, request, async (run, settle) => {
      await this.#install(run.definitions)
      return body(run, settle)
    })
  }

  runsAtOnce(run: Run): number {
    return run.isConfined ? (this.scenario.concurrency ?? 4) : 1
  }

  definitions(): Promise<Definition[]> {
    return this.withRun({}, (run) => Promise.resolve(run.definitions))
  }

  crdOf(kind: Kind): Promise<CustomResourceDefinition | undefined> {
    return this.cluster.crdOf(kind)
  }

  close(): Promise<void> {
    return this.cluster.close()
  }

  /** Installs the CRDs and the permissions, and serves the webhooks, once. Resolves to the user that has those. */
  #install(definitions: readonly Definition[]): Promise<string> {
    const { cluster } = this
    const { kubeconfig, admin, runs } = cluster
    return (this.#user ??= (async () => {
      await installCrds({ kubeconfig }, definitions)
      cluster.onClose(await serveWebhooksOfRuns({ kubeconfig, admin }, definitions, runs))
      const user = await createGeneratedUser({ kubeconfig, admin }, definitions)
      cluster.onClose(() => user.remove())
      return user.name
    })())
  }

  async #createProcess(options: ProcessOptions & ProxyOptions, clock: Clock): Promise<RealProcess> {
    const { upstream, denials, definitions } = options
    const user = await this.#install(definitions)
    const send: Upstream['send'] = (method, path, headers, body) =>
      denials.sendAs(user, parseRequest(method, path), {
        send: (more) => upstream.send(method, path, { ...headers, ...more }, body),
        codeOf: ({ statusCode }) => statusCode,
        textOf: (response) => text(response),
      })
    return createManagerProcess({ ...options, upstream: { ...upstream, send } }, clock)
  }
}
