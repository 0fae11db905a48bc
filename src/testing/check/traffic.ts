import { Readable } from 'node:stream'
import { keyOf, resourceName, type KubeObject } from '../../kube/kind.js'
import type { Fault, Reply } from '../proxy/faults.js'
import { isWrite, type ProxiedRequest } from '../proxy/request.js'
import type { Mirror } from './mirror.js'
import type { Write } from './plans.js'
import type { Maker, Territory } from './territory.js'

/** Decides what becomes of one write. */
export type Strike = (write: Write) => Fault | undefined

/** Keeps the record of what passes through a run's proxies. */
export class Traffic {
  /** Requests that wait for an answer. An open watch is not one. */
  inFlight = 0
  readonly watched = new Set<string>()
  /** The controller's writes in the present step. */
  writes: Write[] = []

  constructor(
    private readonly territory: Territory,
    private readonly mirror: Mirror,
    private readonly note: (line: string) => void,
  ) {}

  /** The rule for a proxy. */
  rule(maker: Maker, strike?: Strike): Fault {
    return async (request, forward) => {
      if (maker === 'controller' && request.verb === 'watch') this.watched.add(watchedBy(request))
      this.inFlight++
      try {
        // Events are hints that may be dropped, and a review stores nothing.
        const counts =
          isWrite(request) && !request.query.dryRun && !/^events$|reviews$/.test(request.resource)
        return await (counts ? this.#write(maker, request, forward, strike) : forward())
      } finally {
        this.inFlight--
      }
    }
  }

  async #write(
    maker: Maker,
    request: ProxiedRequest,
    forward: () => Promise<Reply>,
    strike?: Strike,
  ): Promise<Reply> {
    const { verb, resource, subresource, namespace, name } = request
    const kind = await this.mirror.follow(request)
    if (!kind) return forward()
    this.territory.noteWrite(kind, namespace)
    const key = keyOf({ namespace: namespace === this.territory.namespace ? undefined : namespace, name })
    const target = [resource, key, subresource].filter(Boolean).join('/')
    const write: Write = { target, takesRoom: !subresource && !verb.startsWith('delete') }
    if (maker === 'controller') this.writes.push(write)

    const send = async (): Promise<Reply> => {
      const reply = await forward()
      this.note(`${maker}: ${verb} ${target} → ${reply.code}`)
      write.lostRace = reply.code === 409
      if (reply.code === 201 && !subresource && !(reply.body instanceof Readable))
        await this.territory.noteCreation(
          { kind, object: JSON.parse(String(reply.body)) as KubeObject },
          maker,
        )
      return reply
    }
    return strike?.(write)?.(request, send) ?? send()
  }
}

export const watchedBy = ({ resource, group }: ProxiedRequest): string =>
  resourceName({ plural: resource, group })
