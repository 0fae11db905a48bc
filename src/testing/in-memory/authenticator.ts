import { randomBytes } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import type { PeerCertificate, TLSSocket } from 'node:tls'
import type { ObjectMeta } from '../../kube/kind.js'
import type { User } from '../model/call.js'
import type { Stored } from '../model/objects/types.js'
import { administrator, userNamed } from '../model/rbac.js'
import type { Store } from '../model/store.js'

/** Knows who sent a request, by a client certificate or a token. */
export class Authenticator {
  readonly #tokens = new Map<string, { account: ObjectMeta; expiresAt: number }>()

  issue({ metadata }: Stored, expiresAt: number): string {
    const token = randomBytes(24).toString('hex')
    this.#tokens.set(token, { account: metadata, expiresAt })
    return token
  }

  /** It is undefined if the request's token is not valid. */
  userOf({ headers, socket }: IncomingMessage, administratorsToken: string, store: Store): User | undefined {
    const tls = socket as TLSSocket
    // A resumed session counts as authorized even if it has no certificate.
    const { subject }: Partial<PeerCertificate> = tls.authorized ? tls.getPeerCertificate() : {}
    if (subject?.CN) return userNamed(String(subject.CN), [subject.O ?? []].flat())
    const token = /^Bearer (.+)$/i.exec(headers.authorization ?? '')?.[1]
    if (token === undefined) return userNamed('system:anonymous')
    if (token === administratorsToken) return administrator
    const issued = this.#tokens.get(token)
    if (!issued || issued.expiresAt < Date.now()) return undefined
    const { namespace, name, uid } = issued.account
    const exists = store.get('serviceaccounts', namespace, name)?.metadata.uid === uid
    return exists ? userNamed(`system:serviceaccount:${namespace}:${name}`) : undefined
  }
}
