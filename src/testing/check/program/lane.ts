import type { Authority } from '../../../base/authority.js'
import type { Client } from '../../../kube/client-types.js'
import { isOfKind, resourceName } from '../../../kube/kind.js'
import { ConfigMap, Secret } from '../../../kube/kinds.js'
import { applyManifests } from '../../install.js'
import { isWrite, resourceOf } from '../../proxy/request.js'
import type { Upstream } from '../../proxy/upstream.js'
import type { Host, RealCluster } from '../real/cluster.js'
import type { RunRequest, Settle } from '../run/backend.js'
import type { Run } from '../run/run.js'
import type { Scenario } from '../scenario/scenario.js'
import { installProject } from './install-project.js'
import { Launcher, type Command } from './launcher.js'
import { ProgramLog } from './log.js'
import type { Owners } from './owners.js'
import { asManager, problemsOf, type Refusal } from './permissions.js'
import type { Pool } from './pool.js'
import { Program } from './program.js'
import type { SecretValues } from '../run/secret-values.js'
import { WebhookRelay } from './webhook-relay.js'

/** What all lanes of a check have in common. */
export interface Shared {
  scenario: Scenario
  command: Command
  /** Of the webhooks' certificates. */
  authority: Authority
  secrets: SecretValues
  owners: Owners
  turnsToStart: Pool<object>
}

/** A cluster with a copy of the program. Most programs watch every namespace, so its runs take turns. */
export class Lane {
  readonly #program: Program
  readonly #namespace: string
  /** The highest resourceVersion that has been seen in its cluster. */
  #version = 0
  #webhookPorts: number[] = []
  #refusals: Refusal[] = []
  /** What it writes only at its first start would be missed by the runs. */
  #refusedAtFirst: Refusal[] = []

  private constructor(
    private readonly shared: Shared,
    readonly cluster: RealCluster,
    readonly launcher: Launcher,
  ) {
    this.#program = new Program(launcher, cluster.admin, shared.secrets, shared.turnsToStart)
    // kubebuilder's scaffold for a manager of some namespaces reads this.
    this.#namespace = shared.scenario.project?.manager.env.WATCH_NAMESPACE?.split(',')[0] || 'default'
  }

  static async open(shared: Shared, cluster: RealCluster, options: { ownNetwork: boolean }): Promise<Lane> {
    const lane = new Lane(shared, cluster, await Launcher.open(shared.command))
    cluster.onClose(() => lane.#program.close())
    await lane.launcher.moveIn(options)
    await lane.#install()
    return lane
  }

  async tryOut(): Promise<void> {
    const { quietMs, stepTimeoutMs: limitMs } = this.shared.scenario
    await this.#program.tryOut(this.#access, { quietMs, limitMs, webhookPorts: this.#webhookPorts })
    this.#refusedAtFirst = this.#refusals.filter(({ request }) => isWrite(request))
    await Promise.all(this.#program.watches.map((request) => this.cluster.objects.watch(request)))
  }

  async withRun<T>(request: RunRequest, body: (run: Run, settle: Settle) => Promise<T>): Promise<T> {
    const { scenario, secrets, owners } = this.shared
    const { project } = scenario
    const log = new ProgramLog(secrets)
    const refusals = (this.#refusals = [...this.#refusedAtFirst])
    const unchanged = new Set(this.#program.watches.map(resourceOf))
    const stopListening = this.cluster.objects.onChange(({ kind }) => unchanged.delete(resourceName(kind)))
    const host: Host = {
      namespace: this.#namespace,
      createProcess: (options) =>
        this.#program.createProcess({ ...options, log, upstream: this.#signedIn(options.upstream) }),
      deletesAtEnd: (applied) => owners.includes(applied),
      hasChanged: (resource) => !unchanged.has(resource),
      output: () => log.lines(),
      missingPermissions: () => (project ? problemsOf(refusals, project) : []),
    }
    return this.cluster
      .withRun(host, request, (run, settle) =>
        body(run, request.undisturbed === 1 ? owners.learnFrom(run, settle) : settle),
      )
      .finally(stopListening)
  }

  /** New clusters count alike. A copy of a resourceVersion would be the same in two, and so be taken for a constant. */
  async overtake(other: Lane): Promise<void> {
    const admin: Client = this.cluster.admin
    const metadata = { namespace: 'kube-system', name: 'evenkeel-check' }
    for (let version = 0, writes = 0; version <= other.#version; writes++) {
      version = Number(
        (await admin.apply(ConfigMap, { metadata, data: { writes: String(writes) } })).metadata
          .resourceVersion,
      )
    }
    await admin.delete(ConfigMap, metadata)
  }

  get #access(): { upstream: Upstream; namespace: string } {
    return { upstream: this.#signedIn(this.cluster.upstream), namespace: this.#namespace }
  }

  #signedIn(upstream: Upstream): Upstream {
    const { project } = this.shared.scenario
    return project ? asManager(upstream, project, (refusal) => this.#refusals.push(refusal)) : upstream
  }

  async #install(): Promise<void> {
    const { scenario, secrets, authority } = this.shared
    const { cluster } = this
    const { kubeconfig, objects } = cluster
    await objects.watch({ ...Secret, resource: Secret.plural })
    for (const { object } of objects.all()) if (isOfKind(Secret, object)) secrets.addAllOf(object)
    objects.onChange(({ object }) => isOfKind(Secret, object) && secrets.addAllOf(object))
    objects.onChange(
      ({ object }) => (this.#version = Math.max(this.#version, Number(object.metadata.resourceVersion))),
    )
    await applyManifests({ kubeconfig }, scenario.crds)
    if (!scenario.project) return
    const relay = await WebhookRelay.open(authority, async (port) => {
      await this.#program.keepServing(this.#access)
      return this.launcher.connect(port)
    })
    cluster.onClose(() => relay.close())
    this.#webhookPorts = await installProject(kubeconfig, scenario.project, relay)
  }
}
