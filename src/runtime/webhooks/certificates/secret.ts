import type { Client } from '../../../kube/client-types.js'
import type { Address } from '../../../kube/kind.js'
import { Secret } from '../../../kube/kinds.js'
import type { Clock } from '../../../observe/clock.js'
import type { Logger } from '../../../observe/logger.js'
import { advance, recheckMs, type Stage } from './rotation.js'
import type { Certificates, CertificateSource } from './source.js'

export interface SecretDeps {
  client: Client
  clock: Clock
  log: Logger
}

/** Certificates in a Secret that all replicas follow. Any of them may write it, under its resourceVersion. */
export class CertificateSecret implements CertificateSource {
  #stage: Stage | undefined
  /** Timed on this replica, since clocks differ between nodes. */
  #registeredAt: number | undefined

  constructor(
    private readonly address: Address,
    private readonly host: string,
    private readonly deps: SecretDeps,
  ) {}

  async read(): Promise<Certificates> {
    const { client, clock, log } = this.deps
    const secret =
      (await client.get(Secret, this.address)) ?? (await client.apply(Secret, { metadata: this.address }))
    const stored = stageIn(secret)
    // If the Secret was deleted, what it held goes on serving until the rotation is over.
    const remembered = stored.serving.cert ? undefined : this.#stage
    const current = this.#follow(remembered ?? stored)
    const stage = await advance(current, {
      host: this.host,
      now: clock.now(),
      trustedForMs: clock.monotonic() - (this.#registeredAt ?? Infinity),
      force: remembered !== undefined,
    })
    if (stage !== stored) {
      const { resourceVersion } = secret.metadata
      await client.patch(Secret, this.address, { metadata: { resourceVersion }, data: dataOf(stage) })
      log.info({ secret: this.address.name }, describe(current, stage))
    }
    return { ...this.#follow(stage).serving, bundle: () => stage.ca, recheckMs: recheckMs(stage) }
  }

  registered(): void {
    this.#registeredAt ??= this.deps.clock.monotonic()
  }

  #follow(stage: Stage): Stage {
    if (stage.ca !== this.#stage?.ca || stage.serving.cert !== this.#stage.serving.cert)
      this.#registeredAt = undefined
    return (this.#stage = stage)
  }
}

function describe(before: Stage, after: Stage): string {
  if (after.next) return 'Trusting the next webhook CA as well'
  return after.serving === before.serving ? 'Dropped the old webhook CA' : 'Serving a new webhook certificate'
}

function stageIn({ data = {} }: Secret): Stage {
  const text = (name: string): string => Buffer.from(data[name] ?? '', 'base64').toString()
  const pair = (name: string): Stage['serving'] => ({ cert: text(`${name}.crt`), key: text(`${name}.key`) })
  return { ca: text('ca.crt'), serving: pair('tls'), next: data['next.crt'] ? pair('next') : undefined }
}

function dataOf({ ca, serving, next }: Stage): Record<string, string | null> {
  const encode = (text?: string): string | null => (text ? Buffer.from(text).toString('base64') : null)
  return {
    'ca.crt': encode(ca),
    'tls.crt': encode(serving.cert),
    'tls.key': encode(serving.key),
    'next.crt': encode(next?.cert),
    'next.key': encode(next?.key),
  }
}
