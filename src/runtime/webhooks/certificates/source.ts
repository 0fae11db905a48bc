import { X509Certificate } from 'node:crypto'
import type { KeyPair } from '../server.js'

export interface Certificates extends KeyPair {
  /** The CAs that the API server should trust, given those that it trusts now. All are PEM. */
  bundle(registered: string): string
  /** When to read again, if nothing changes before. */
  recheckMs: number
}

/** Where a manager's certificates come from. */
export interface CertificateSource {
  read(): Promise<Certificates>
  /** The API server has been told to trust what the last `read` returned. */
  registered?(): void
}

/** The certificates in PEM text. Damaged ones are left out. */
export function certificatesIn(pem: string): X509Certificate[] {
  return (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).flatMap((block) => {
    try {
      return new X509Certificate(block)
    } catch {
      return []
    }
  })
}

export const bundleOf = (certificates: X509Certificate[]): string =>
  [...new Set(certificates.map(String))].join('')

export const expiryOf = (certificate: X509Certificate): number => Date.parse(certificate.validTo)
