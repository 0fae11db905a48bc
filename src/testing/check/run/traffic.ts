import { Readable } from 'node:stream'
import { keyOf, type Address, type KubeObject } from '../../../kube/kind.js'
import { Secret } from '../../../kube/kinds.js'
import type { Fault, Reply } from '../../proxy/faults.js'
import { isWrite, resourceOf, type ProxiedRequest } from '../../proxy/request.js'
import type { Write } from '../scenario/plan.js'
import type { ClusterObjects } from './environment.js'
import type { Actor, RunScope } from './run-scope.js'

/** What the run does about each write of the controller's. */
export interface WriteHooks {
  /** Returns the fault to inject, if any. */
  inject(write: Write): Fault | undefined
  /** Wraps the request to the real server. */
  around(write: Write, send: () => Promise<Reply>): Promise<Reply>
}

/** Records the requests that pass through a run's proxies. */
export class Traffic {
  /** The resources that the controller has watched, and those that it has read in any way. */
  readonly watched = new Set<string>()
  readonly read = new Set<string>()
  /** The controller's writes in the current step. */
  writes: Write[] = []
  readonly writesByStep: Write[][] = []
  /** The scenario's writes in all steps. */
  readonly scenarioWrites: { verb: string; target: string }[] = []
  /** Each Secret as it was stored, in JSON. */
  readonly secrets: string[] = []
  /** How many requests the controllers and the scenario have sent. */
  requests = 0
  /** How many requests await a response. An open watch does not count. */
  #inFlight = 0
  readonly #scenarioWritesInFlight = new Set<Promise<Reply>>()

  constructor(
    private readonly scope: RunScope,
    private readonly objects: ClusterObjects,
    private readonly note: (line: string) => void,
  ) {}

  get isBusy(): boolean {
    return this.#inFlight > 0
  }

  /**
   * Changes whenever the scenario writes. It waits for the writes under way, since a controller can react to a write
   * before the scenario has its response.
   */
  async scenarioVersion(): Promise<number> {
    while (this.#scenarioWritesInFlight.size > 0) await Promise.allSettled(this.#scenarioWritesInFlight)
    return this.scenarioWrites.length
  }

  beginStep(step: number): void {
    this.writesByStep[step] = this.writes = []
  }

  /** The rule for a proxy. */
  rule(actor: Actor, hooks?: WriteHooks): Fault {
    return async (request, forward) => {
      if (actor === 'controller' && request.verb === 'watch') this.watched.add(resourceOf(request))
      if (actor === 'controller' && !isWrite(request)) this.read.add(resourceOf(request))
      // No fault is injected into Events, which are best-effort, or into reviews, which store nothing.
      const counts = isWrite(request) && !request.query.dryRun && !/^events$|reviews$/.test(request.resource)
      const reply = counts ? this.#write(actor, request, forward, hooks) : forward()
      this.requests++
      this.#inFlight++
      if (counts && actor === 'scenario') this.#scenarioWritesInFlight.add(reply)
      try {
        return await reply
      } finally {
        this.#inFlight--
        this.#scenarioWritesInFlight.delete(reply)
      }
    }
  }

  async #write(
    actor: Actor,
    request: ProxiedRequest,
    forward: () => Promise<Reply>,
    hooks?: WriteHooks,
  ): Promise<Reply> {
    const { verb, resource, subresource, namespace } = request
    const kind = await this.objects.watch(request)
    if (!kind) return forward()
    this.scope.recordWrite(kind, namespace)
    const target = [targetOf(resource, request, this.scope.namespace), subresource].filter(Boolean).join('/')
    const write: Write = { target, countsAgainstQuota: !subresource && !verb.startsWith('delete') }
    if (actor === 'controller') this.writes.push(write)
    else this.scenarioWrites.push({ verb, target })

    const sendAndRecord = async (): Promise<Reply> => {
      const reply = await forward()
      this.note(`${actor}: ${verb} ${target} → ${reply.code}`)
      write.conflicted = reply.code === 409
      if (resource === Secret.plural && reply.code < 300 && !(reply.body instanceof Readable))
        this.secrets.push(String(reply.body))
      write.isCreation = reply.code === 201
      write.isInvalid = reply.code === 422
      if (reply.code === 201 && !subresource && !(reply.body instanceof Readable))
        await this.scope.recordCreation({ kind, object: JSON.parse(String(reply.body)) as KubeObject }, actor)
      return reply
    }
    const send = (): Promise<Reply> => hooks?.around(write, sendAndRecord) ?? sendAndRecord()
    return hooks?.inject(write)?.(request, send) ?? send()
  }
}

/** An object as plans name it, such as `configmaps/hello`. */
export const targetOf = (plural: string, { namespace, name }: Address, runNamespace: string): string =>
  [plural, keyOf({ namespace: namespace === runNamespace ? undefined : namespace, name })]
    .filter(Boolean)
    .join('/')
