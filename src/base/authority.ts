import { generateKeyPairSync } from 'node:crypto'
import { isIP } from 'node:net'
import { signCertificate } from './x509.js'

/** A certificate and its key, as PEM. */
export interface KeyPair {
  cert: string
  key: string
}

/** Whom a certificate is for, besides its name. */
export interface Holder {
  /** Kubernetes reads the name as a client's user, and these as its groups. */
  groups?: readonly string[]
  /** Where a server is reached. */
  hosts?: readonly string[]
  /** Keeps it from being used as a client's certificate. */
  serverOnly?: boolean
}

/** A certificate authority whose key lives in memory only. */
export interface Authority {
  readonly cert: string
  issue(name: string, holder: Holder): KeyPair
}

const day = 86_400_000

/** The authority and all that it issues are valid for a year from `now`. */
export function newAuthority(name: string, now: number): Authority {
  const own = newKeys()
  const issuer = { commonName: name }
  // The API server's clock may be behind ours.
  const shared = { issuer, notBefore: new Date(now - day), notAfter: new Date(now + 365 * day) }
  const mayCertify = [
    { name: 'basicConstraints', cA: true, critical: true },
    { name: 'keyUsage', keyCertSign: true, critical: true },
  ]
  return {
    cert: signCertificate(
      { ...shared, subject: issuer, publicKey: own.publicKey, extensions: mayCertify },
      own.privateKey,
    ),
    issue(commonName, holder) {
      const { publicKey, privateKey } = newKeys()
      const subject = { commonName, organizations: holder.groups }
      return {
        cert: signCertificate(
          { ...shared, subject, publicKey, extensions: extensionsFor(holder) },
          own.privateKey,
        ),
        // The API server reads a service accounts' ECDSA key in this form only.
        key: privateKey.export({ type: 'sec1', format: 'pem' }).toString(),
      }
    },
  }
}

const newKeys = () => generateKeyPairSync('ec', { namedCurve: 'P-256' })

function extensionsFor({ hosts = [], serverOnly }: Holder): object[] {
  const altNames = hosts.map((host) => (isIP(host) ? { type: 7, ip: host } : { type: 2, value: host }))
  return [
    { name: 'keyUsage', digitalSignature: true, critical: true },
    ...(serverOnly ? [{ name: 'extKeyUsage', serverAuth: true }] : []),
    ...(hosts.length > 0 ? [{ name: 'subjectAltName', altNames }] : []),
  ]
}
