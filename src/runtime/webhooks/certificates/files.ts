import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { createSecureContext } from 'node:tls'
import { messageOf, UsageError } from '../../../base/usage-error.js'
import type { Clock } from '../../../observe/clock.js'
import { bundleOf, certificatesIn, expiryOf, type CertificateSource } from './source.js'

/** Certificates that something else renews, such as cert-manager through a mounted Secret. */
export function certificateFiles(folder: string, clock: Clock): CertificateSource {
  const text = (name: string): Promise<string> => readFile(join(folder, name), 'utf8')
  return {
    async read() {
      try {
        const [cert, key] = await Promise.all([text('tls.crt'), text('tls.key')])
        createSecureContext({ cert, key })
        const own = certificatesIn(existsSync(join(folder, 'ca.crt')) ? await text('ca.crt') : '')
        // Replicas see new files at different times, so each adds its CA and takes away only those that have expired.
        const bundle = (registered: string): string => {
          const trusted = certificatesIn(registered)
          if (own.every((ca) => trusted.some((each) => each.raw.equals(ca.raw)))) return registered
          return bundleOf([...trusted.filter((ca) => expiryOf(ca) > clock.now()), ...own])
        }
        return { cert, key, bundle, recheckMs: 10_000 }
      } catch (error) {
        throw new UsageError(
          `Cannot use the webhook certificate in ${folder}: ${messageOf(error)}. It needs tls.crt and tls.key, in PEM.`,
        )
      }
    },
  }
}
