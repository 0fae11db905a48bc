import { randomBytes } from 'node:crypto'
import { formatDuration, toMs, type Duration } from '../base/duration.js'
import { createClient, type ConnectedClient } from '../kube/client.js'
import { addressOf, type Kind, type KubeObject, type ObjectRef } from '../kube/kind.js'
import { Event, Namespace } from '../kube/kinds.js'
import { sleep, systemClock } from '../observe/clock.js'
import { createLogger } from '../observe/logger.js'
import { ManualClock } from '../observe/manual-clock.js'
import { standingOf, type Standing } from '../resource/conditions.js'
import { hasWebhooks, type Definition } from '../runtime/define/definitions.js'
import type { WebhookOptions } from '../runtime/define/webhook-site.js'
import { isOwnResource } from '../resource/resource.js'
import { statusOf } from '../runtime/managed-fields/owned-status.js'
import { createManager } from '../runtime/manager/manager.js'
import type { Manager, ManagerOptions } from '../runtime/manager/types.js'
import { readinessOf } from '../workloads/readiness.js'
import { installCrds } from './install.js'
import { leastPrivilege } from './least-privilege.js'
import { startFaultProxy, type FaultProxy } from './proxy/proxy.js'
import { loopbackWebhooks, unregisterWebhooks, untilWebhooksInForce } from './webhooks.js'

/** Options of {@link startTestEnv}. A `Cluster` can be passed as it is. */
export interface TestEnvOptions {
  /** An administrator's kubeconfig for a test cluster. */
  kubeconfig: string
  /** How long each wait may take before it rejects. Default: 60 s. */
  timeout?: Duration
  /** Keeps the clock still except when the test moves it. Even a retry after a conflict then waits. Default: false. */
  frozenClock?: boolean
}

/** One test's own namespace in a cluster that tests share. Its functions can be destructured. */
export interface TestEnv extends AsyncDisposable {
  readonly kubeconfig: string
  readonly namespace: string
  /** An administrator's client for the namespace. It does not go through `proxy`. */
  readonly client: ConnectedClient
  /** Records the managers' requests, and injects faults into them. */
  readonly proxy: FaultProxy
  /** The managers' clock, which a test can move ahead. */
  readonly clock: ManualClock
  /** What the managers have logged, down to the level `debug`. */
  readonly logs: Record<string, unknown>[]
  /**
   * Installs the controllers' CRDs, and starts a manager for the namespace. It has only the permissions that
   * `evenkeel rbac` prints. For an administrator's, pass `{ kubeconfig: env.proxy.kubeconfig }`. Any webhooks are
   * in force when it resolves. Of managers that run at once, the first serves them.
   */
  readonly start: (
    controllers: Definition | readonly Definition[],
    options?: Partial<ManagerOptions>,
  ) => Promise<Manager>
  /** From now on, each wait before a retry ends at once. */
  readonly skipRetryWaits: () => void
  /** Where an object's present generation stands, or `undefined` if that is not known yet. */
  readonly standing: (kind: Kind, ref: ObjectRef) => Promise<Standing | undefined>
  /** Waits until an object's standing has this state, such as `Ready`, or this reason or message. */
  readonly until: (kind: Kind, ref: ObjectRef, wanted: string) => Promise<Standing>
  readonly untilGone: (kind: Kind, ref: ObjectRef) => Promise<void>
  /** Waits until the managers have been idle, and have sent nothing, over several round trips to the server. */
  readonly quiet: () => Promise<void>
  /** The managers' writes so far, as `verb resource[/subresource] name`. Events are left out. */
  readonly writes: () => string[]
  /** The namespace's Events, as `type reason: note`. */
  readonly events: () => Promise<string[]>
  /** Stops the managers and the proxy. The namespace stays, so that you can look at it. */
  readonly stop: () => Promise<void>
}

const tickMs = 20

/**
 * Gives one test a namespace, a fault proxy, a clock and ways to wait. It works with any test runner.
 *
 * @example
 * await using env = await startTestEnv(cluster)
 * await env.start(controller)
 * await env.client.create(Greeting, { metadata: { name: 'hello' }, spec: { message: 'Hi' } })
 * await env.until(Greeting, 'hello', 'Ready')
 */
export async function startTestEnv({
  kubeconfig,
  timeout = '60s',
  frozenClock,
}: TestEnvOptions): Promise<TestEnv> {
  const timeoutMs = toMs(timeout, 'timeout')
  const namespace = `test-${randomBytes(5).toString('hex')}`
  const client = createClient({ kubeconfig, namespace, fieldManager: 'test' })
  await client.create(Namespace, { metadata: { name: namespace } })
  const proxy = await startFaultProxy({ kubeconfig })
  const clock = new ManualClock()
  const logs: Record<string, unknown>[] = []
  const write = (line: string): void => void logs.push(JSON.parse(line) as Record<string, unknown>)
  const log = createLogger({ level: 'debug', format: 'json', write })
  const managers: Manager[] = []
  const ticking = frozenClock ? undefined : setInterval(() => void clock.advance(tickMs), tickMs).unref()
  let skipping: NodeJS.Timeout | undefined
  let webhooks: WebhookOptions | undefined
  let webhookPortIsTaken = false

  /** `look` resolves to the result, or to words for what is still in the way. */
  async function poll<T extends object>(look: () => Promise<T | string>, everyMs = 50): Promise<T> {
    const deadline = systemClock.monotonic() + timeoutMs
    for (;;) {
      const found = await look()
      if (typeof found !== 'string') return found
      if (systemClock.monotonic() > deadline) {
        const frozen =
          frozenClock && clock.pending('retry').length > 0
            ? ' A retry is waiting for the clock: call skipRetryWaits().'
            : ''
        throw new Error(`After ${formatDuration(timeoutMs)}, ${found}.${frozen}`)
      }
      await sleep(systemClock, everyMs)
    }
  }

  async function standing(kind: Kind, ref: ObjectRef): Promise<Standing | undefined> {
    const object = await client.get(kind, ref)
    return object && standingOfAny(kind, object)
  }

  async function stop(): Promise<void> {
    clearInterval(ticking)
    clearInterval(skipping)
    await Promise.all(managers.map((manager) => manager.abort()))
    const registered = webhooks
    webhooks = undefined
    if (registered) await unregisterWebhooks(client, registered)
    await client.close()
    await proxy.stop()
  }

  return {
    ...{ kubeconfig, namespace, client, proxy, clock, logs, standing, stop },
    [Symbol.asyncDispose]: stop,

    async start(given, options = {}) {
      const controllers = [given].flat()
      await installCrds({ kubeconfig }, controllers)
      const chosen = { controllers, namespaces: [namespace], log, clock, ...options }
      const serves =
        !options.webhooks && !webhookPortIsTaken && (hasWebhooks(controllers) || webhooks !== undefined)
      webhookPortIsTaken ||= serves
      chosen.webhooks ??= serves
        ? (webhooks ??= await loopbackWebhooks(`${namespace}/test`))
        : { address: '0' }
      chosen.kubeconfig ??= await leastPrivilege({ ...chosen, kubeconfig, through: proxy.kubeconfig })
      const manager = createManager(chosen)
      managers.push(manager)
      if (serves) void manager.stopped.catch(() => {}).then(() => (webhookPortIsTaken = false))
      await manager.start()
      if (serves) await untilWebhooksInForce(kubeconfig, controllers)
      return manager
    },

    skipRetryWaits() {
      skipping ??= setInterval(() => clock.skip('retry'), 10)
    },

    until: (kind, ref, wanted) =>
      poll(async () => {
        const found = await standing(kind, ref)
        const words = found ? [found.state, found.reason, found.message] : []
        if (found && words.includes(wanted)) return found
        return `${nameOf(kind, ref)} is not ${wanted}, but ${words.join(': ') || 'missing or not reconciled'}`
      }),

    async untilGone(kind, ref) {
      await poll(async () => {
        const object = await client.get(kind, ref)
        return object
          ? `${nameOf(kind, ref)} exists, with finalizers [${object.metadata.finalizers?.join(', ') ?? ''}]`
          : {}
      })
    },

    async quiet() {
      let [calm, seen] = [0, -1]
      await poll(async () => {
        await client.get(Namespace, namespace)
        const isIdle = managers.every((each) => each.activity().running === 0)
        calm = isIdle && proxy.count() === seen ? calm + 1 : 0
        seen = proxy.count()
        return calm >= 4 ? {} : 'the managers are still busy'
      }, 15)
    },

    writes: () =>
      proxy
        .requests({ verb: 'write' })
        .filter(({ resource }) => !['events', 'selfsubjectaccessreviews'].includes(resource))
        .map(
          ({ verb, resource, subresource, name }) =>
            `${verb} ${resource}${subresource && `/${subresource}`} ${name}`,
        ),

    events: async () =>
      (await client.list(Event, { namespace })).map(({ type, reason, note }) => `${type} ${reason}: ${note}`),
  }
}

const nameOf = (kind: Kind, ref: ObjectRef): string => `${kind.kind} ${addressOf(kind, ref).name}`

const standingOfAny = (kind: Kind, object: KubeObject): Standing | undefined =>
  isOwnResource(kind)
    ? standingOf({ metadata: object.metadata, status: statusOf(object) })
    : readinessOf(object)
