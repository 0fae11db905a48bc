import { randomBytes } from 'node:crypto'
import { newAuthority, type KeyPair } from '../../../base/authority.js'

/** A certificate for a year, from a CA of its own. The CA's key is thrown away, so nothing else can ever be signed. */
export function issueCertificate(hosts: readonly string[], now: number): KeyPair & { ca: string } {
  // Two CAs of one name in a bundle would be hard to tell apart.
  const authority = newAuthority(`evenkeel-webhook-ca-${randomBytes(4).toString('hex')}`, now)
  return {
    ca: authority.cert,
    ...authority.issue('evenkeel-webhook', { hosts, serverOnly: true }),
  }
}
