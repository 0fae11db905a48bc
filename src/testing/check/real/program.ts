import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { formatDuration } from '../../../base/duration.js'
import { UsageError } from '../../../base/usage-error.js'
import type { Client } from '../../../kube/client-types.js'
import { keyOf, parseKey } from '../../../kube/kind.js'
import { Lease } from '../../../kube/kinds.js'
import { Keeper } from '../../cluster/keeper.js'
import type { Fault } from '../../proxy/faults.js'
import { isWrite, parseRequest } from '../../proxy/request.js'
import type { Upstream } from '../../proxy/upstream.js'
import type { ProcessOptions } from '../run/environment.js'
import { wordsOf } from './command.js'
import {
  openProcessProxy,
  pathsWatchedThrough,
  type ProxyOptions,
  type RealProcess,
} from './process-proxy.js'

type ProgramOptions = ProxyOptions & Pick<ProcessOptions, 'standingsInStatus' | 'onExit'>

/** Most programs watch every namespace or only this one, so all runs use it in turn. */
export const programNamespace = 'default'

const longestStartMs = 30_000
// A program counts as reconciling for this long after a request.
const busyMs = 400
const slowestMs = 15_000
// kopf waits 60 s after an error.
const slowestAfterErrorMs = 65_000

/** A controller in any language, of which one process runs at a time. All that is known of it is its traffic. */
export class Program {
  readonly #leases = new Set<string>()
  /** It has started when it watches these paths. */
  #watches: string[] = []
  #starts = 0
  #lastStopped: Promise<unknown> = Promise.resolve()

  private constructor(
    private readonly line: string,
    private readonly keeper: Keeper,
    private readonly admin: Client,
  ) {}

  static async open(line: string, admin: Client): Promise<Program> {
    return new Program(line, await Keeper.start(), admin)
  }

  /** Starts it once with nothing to reconcile, to see that it works and what it watches. What it creates stays. */
  async tryOut(upstream: Upstream, quietMs: number, limitMs: number): Promise<void> {
    const refuse = (what: string, fix: string): never => {
      const output = this.keeper.logTail(`program-${this.#starts}`)
      const [, program, code] = /^spawn (.*) (ENOENT|EACCES)$/.exec(output) ?? []
      if (code)
        throw new UsageError(
          `Cannot start ${program}: it is ${code === 'ENOENT' ? 'not found. Check its path' : 'not executable. Give a program, or run chmod +x'}.`,
        )
      throw new UsageError(
        `The command ${what}. ${fix} ${output ? `Its output ends:\n${output}` : 'It printed nothing.'}`,
      )
    }
    const running = await this.createProcess({
      ...{ upstream, namespace: programNamespace, standingsInStatus: () => [] },
      rule: (_, forward) => forward(),
      onExit: () =>
        refuse('did not keep running', 'Give a controller that starts with only KUBECONFIG and its CRDs.'),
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
      this.#watches = running.watchedPaths()
    } finally {
      await running.dispose()
    }
  }

  async createProcess(options: ProgramOptions): Promise<RealProcess> {
    const name = `program-${++this.#starts}`
    let startedAt: number | undefined
    let activeAt = 0
    let hasMetError = false
    const rule: Fault = async (request, forward) => {
      if (request.resource === Lease.plural) {
        if (isWrite(request)) this.#leases.add(keyOf(request))
        return forward()
      }
      const reply = await options.rule(request, forward)
      // Polling and Events do not keep a run from settling.
      if (request.verb !== 'get' && request.resource !== 'events') activeAt = performance.now()
      hasMetError ||= isWrite(request) && (reply.code === 0 || reply.code >= 400)
      return reply
    }
    const { proxy, isAlive, cutOff } = await openProcessProxy(
      { ...options, rule, upstream: answeringInJson(options.upstream) },
      true,
    )
    const hasStarted = (): boolean =>
      startedAt !== undefined &&
      (performance.now() - startedAt > longestStartMs ||
        (activeAt > 0 &&
          this.#watches.every(
            (path) => proxy.count((each) => each.verb === 'watch' && each.path === path) > 0,
          )))
    const crash = (): void => {
      if (!isAlive()) return
      cutOff()
      this.#lastStopped = this.keeper.kill(name)
    }
    return {
      proxy,
      crash,
      watchedPaths: () => pathsWatchedThrough(proxy),
      standings: options.standingsInStatus,
      slowestMs: () => (hasMetError ? slowestAfterErrorMs : slowestMs),
      resync() {},
      start: async () => {
        await this.#start(name, proxy.kubeconfig)
        startedAt = performance.now()
      },
      isReconciling: () => {
        if (startedAt === undefined || this.keeper.isRunning(name))
          return !hasStarted() || performance.now() - activeAt < busyMs
        if (isAlive()) options.onExit(this.keeper.logTail(name))
        return true
      },
      dispose: async () => {
        crash()
        await this.#lastStopped
        await proxy.stop()
      },
    }
  }

  async close(): Promise<void> {
    await this.keeper.close()
    await this.#deleteLeases()
  }

  /** Otherwise the next start would wait for the Lease of the last leader to run out. */
  async #deleteLeases(): Promise<void> {
    await Promise.all([...this.#leases].map((key) => this.admin.delete(Lease, parseKey(key))))
  }

  async #start(name: string, kubeconfig: string): Promise<void> {
    await this.#lastStopped
    await this.#deleteLeases()
    const env = {
      PATH: process.env.PATH ?? '',
      KUBECONFIG: kubeconfig,
      HOME: join(this.keeper.directory, name),
    }
    mkdirSync(env.HOME)
    const [command, ...args] = wordsOf(this.line, env)
    this.keeper.run(name, command, args, { env, cwd: process.cwd(), ownGroup: true })
  }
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
