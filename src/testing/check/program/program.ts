import { setTimeout as delay } from 'node:timers/promises'
import { formatDuration } from '../../../base/duration.js'
import { UsageError } from '../../../base/usage-error.js'
import type { Client } from '../../../kube/client-types.js'
import { keyOf, parseKey } from '../../../kube/kind.js'
import { Lease } from '../../../kube/kinds.js'
import type { Fault } from '../../proxy/faults.js'
import type { FaultProxy } from '../../proxy/proxy.js'
import { isWrite, parseRequest, type ProxiedRequest } from '../../proxy/request.js'
import type { Upstream } from '../../proxy/upstream.js'
import {
  openProcessProxy,
  pathsWatchedThrough,
  type ProxyOptions,
  type RealProcess,
} from '../real/process-proxy.js'
import type { ProcessOptions } from '../run/environment.js'
import { credentialsOf, type Launcher } from './launcher.js'
import { ProgramLog } from './log.js'
import type { Pool } from './pool.js'
import type { SecretValues } from '../run/secret-values.js'
import { WriteErrors } from './write-errors.js'

type ProgramOptions = ProxyOptions &
  Pick<ProcessOptions, 'standingsInStatus' | 'onExit'> & { log: ProgramLog }
type Access = Pick<ProxyOptions, 'upstream' | 'namespace'>

const longestStartMs = 30_000
// A program counts as reconciling for this long after a request.
const busyMs = 400
const slowestMs = 15_000
// kopf waits 60 s after an error.
const slowestAfterErrorMs = 65_000

/** A controller in any language, of which one process runs at a time. All that is known of it is its traffic. */
export class Program {
  /** It has started when it has opened these. */
  watches: ProxiedRequest[] = []
  readonly #leases = new Set<string>()
  #starts = 0
  #standInProxy: Promise<FaultProxy> | undefined

  constructor(
    private readonly launcher: Launcher,
    private readonly admin: Client,
    private readonly secrets: SecretValues,
    /** A start keeps a core busy. Too many at once would slow down the programs that are being timed. */
    private readonly turnsToStart: Pool<object>,
  ) {}

  /** Starts it once with nothing to reconcile, to see that it works and what it watches. What it creates stays. */
  async tryOut(
    access: Access,
    { quietMs, limitMs, webhookPorts }: { quietMs: number; limitMs: number; webhookPorts: number[] },
  ): Promise<void> {
    const log = new ProgramLog(this.secrets)
    const { launcher } = this
    const refuse = (what: string, fix: string): never => {
      const noAccount = launcher.isInPod
        ? ''
        : ` It got no pod's service account, since that takes a mount namespace, and ${launcher.obstacle}. If it needs one, check it on Linux, as root or with user namespaces allowed.`
      throw refusalToStart(log.tail(), `The command ${what}. ${fix}${noAccount}`)
    }
    this.watches = []
    const running = await this.createProcess({
      ...{ ...access, log, standingsInStatus: () => [] },
      rule: (_, forward) => forward(),
      onExit: () =>
        refuse('did not keep running', 'Give a controller that starts with only a cluster and its CRDs.'),
    })
    const waitMs = Math.min(limitMs, longestStartMs)
    try {
      await running.start()
      const deadline = performance.now() + waitMs
      // A program may be silent for a while between its first request and its watches.
      for (let idleMs = 0; idleMs < quietMs && performance.now() < deadline; await delay(50))
        idleMs = running.isReconciling() || running.proxy.count({ verb: 'watch' }) === 0 ? 0 : idleMs + 50
      if (running.proxy.count() === 0)
        refuse(
          `sent the API server nothing in ${formatDuration(waitMs)}`,
          'If it does not read KUBECONFIG, give it a flag such as --kubeconfig=$KUBECONFIG.',
        )
      for (const port of webhookPorts)
        if (!(await launcher.connect(port))?.destroy())
          refuse(
            `serves no webhooks on port ${port}`,
            'Let it serve them, or take ../webhook out of config/default.',
          )
      this.watches = running.proxy.requests((request) => request.verb === 'watch')
    } finally {
      await running.dispose()
    }
  }

  async createProcess(options: ProgramOptions): Promise<RealProcess> {
    const { launcher } = this
    const name = `program-${++this.#starts}`
    let startedAt: number | undefined
    let activeAt = 0
    let stopped: Promise<void> | undefined
    const errors = new WriteErrors()
    const rule: Fault = async (request, forward) => {
      if (request.resource === Lease.plural) {
        if (isWrite(request)) this.#leases.add(keyOf(request))
        return forward()
      }
      this.secrets.addFrom(request)
      const reply = await options.rule(request, forward)
      if (request.resource === 'events') return reply
      // Polling does not keep a run from settling.
      if (request.verb !== 'get') activeAt = performance.now()
      if (isWrite(request)) errors.record(request, reply.code)
      return reply
    }
    const { proxy, isAlive, cutOff } = await this.#openProxy({ ...options, rule })
    const hasStarted = (): boolean =>
      startedAt !== undefined &&
      (performance.now() - startedAt > longestStartMs ||
        (activeAt > 0 &&
          this.watches.every(
            ({ path }) => proxy.count((each) => each.verb === 'watch' && each.path === path) > 0,
          )))
    const crash = (): void => {
      cutOff()
      stopped ??= launcher.stop(name)
    }
    return {
      proxy,
      crash,
      watchedPaths: () => pathsWatchedThrough(proxy),
      standings: options.standingsInStatus,
      slowestMs: () => (errors.mayAwaitRetry ? slowestAfterErrorMs : slowestMs),
      onExpectedState: () => errors.forgetConflicts(),
      resync() {},
      start: () =>
        new Promise((resolve, reject) => {
          const starting = this.turnsToStart.borrow(async () => {
            if (!isAlive()) return
            options.log.follow(launcher.logFileOf(name))
            await launcher.start(name, proxy, () => this.#deleteLeases())
            startedAt = performance.now()
            resolve()
            while (isAlive() && launcher.isRunning(name) && !hasStarted()) await delay(20)
          })
          starting.then(resolve, reject)
        }),
      isReconciling: () => {
        if (startedAt === undefined || launcher.isRunning(name))
          return !hasStarted() || performance.now() - activeAt < busyMs
        if (isAlive()) options.onExit(options.log.tail())
        return true
      },
      dispose: async () => {
        crash()
        await stopped
        options.log.stop()
        await proxy.stop()
      },
    }
  }

  /**
   * The check also writes while the program is down, as when it applies the objects. Then a process that can change
   * nothing serves the webhooks, as another replica would.
   */
  async keepServing(access: Access): Promise<void> {
    const mayPass = (request: ProxiedRequest): boolean =>
      request.resource !== Lease.plural && (!isWrite(request) || request.resource.endsWith('reviews'))
    const rule: Fault = (request, forward) => (mayPass(request) ? forward() : new Promise(() => {}))
    const proxy = await (this.#standInProxy ??= this.#openProxy({ ...access, rule }).then(
      ({ proxy }) => proxy,
    ))
    if (this.launcher.isIdle) await this.launcher.start(`stand-in-${++this.#starts}`, proxy)
  }

  async close(): Promise<void> {
    await this.launcher.close()
    await (await this.#standInProxy)?.stop()
    await this.#deleteLeases()
  }

  async #openProxy(options: ProxyOptions): ReturnType<typeof openProcessProxy> {
    const opened = await openProcessProxy({ ...options, upstream: answeringInJson(options.upstream) }, true)
    this.secrets.add(Buffer.from(credentialsOf(opened.proxy).token))
    return opened
  }

  /** Otherwise the next start would wait for the Lease of the last leader to run out. */
  async #deleteLeases(): Promise<void> {
    await Promise.all([...this.#leases].map((key) => this.admin.delete(Lease, parseKey(key))))
  }
}

function refusalToStart(output: string, otherwise: string): UsageError {
  const [, program, cause = ''] =
    /^(?:spawn|nsenter: failed to execute) (.*?):? (ENOENT|EACCES|No such file or directory|Permission denied)$/.exec(
      output,
    ) ?? []
  if (!program)
    return new UsageError(`${otherwise} ${output ? `Its output ends:\n${output}` : 'It printed nothing.'}`)
  const fix = /ENOENT|No such/.test(cause)
    ? 'not found. Check its path'
    : 'not executable. Give a program, or run chmod +x'
  return new UsageError(`Cannot start ${program}: it is ${fix}.`)
}

/** The check reads responses, and every client that asks for protobuf or CBOR takes JSON too. */
const answeringInJson = (upstream: Upstream): Upstream => ({
  ...upstream,
  send(method, path, headers, body) {
    if (!parseRequest(method, path).resource) return upstream.send(method, path, headers, body)
    const accepted = String(headers?.accept)
      .split(',')
      .filter((type) => type.includes('json'))
    return upstream.send(method, path, { ...headers, accept: accepted.join() || 'application/json' }, body)
  },
})
