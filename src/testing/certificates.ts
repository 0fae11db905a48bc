// Node.js signs and reads X.509 certificates but cannot make one, and openssl may not be installed.
import { generateKeyPairSync, randomBytes, sign, X509Certificate, type KeyObject } from 'node:crypto'
import { isIPv4 } from 'node:net'

/** A certificate and its key, as PEM. */
export interface KeyPair {
  cert: string
  key: string
}

/** A certificate authority that lives in memory only. */
export interface Authority {
  readonly cert: string
  /** A certificate for a client with this name and these groups, or for a server at these hosts. */
  issue(name: string, details: { groups?: readonly string[]; hosts?: readonly string[] }): KeyPair
}

export function createAuthority(): Authority {
  const own = newKeys()
  const issuer = distinguishedName('evenkeel-test-authority', [])
  const certify = (subject: Buffer, publicKey: KeyObject, extensions: Buffer[]): string => {
    const body = sequence(
      der(0xa0, der(0x02, Buffer.of(2))), // version 3
      der(0x02, Buffer.of(1), randomBytes(15)), // serial number
      ecdsaWithSha256,
      issuer,
      sequence(daysFromNow(-1), daysFromNow(365)),
      subject,
      publicKey.export({ type: 'spki', format: 'der' }),
      ...(extensions.length > 0 ? [der(0xa3, sequence(...extensions))] : []),
    )
    const signature = der(0x03, Buffer.of(0), sign('sha256', body, own.privateKey))
    return new X509Certificate(sequence(body, ecdsaWithSha256, signature)).toString()
  }
  return {
    cert: certify(issuer, own.publicKey, [isAuthority, maySignCertificates]),
    issue(name, { groups = [], hosts = [] }) {
      const { publicKey, privateKey } = newKeys()
      const extensions = hosts.length > 0 ? [alternativeNames(hosts)] : []
      return {
        cert: certify(distinguishedName(name, groups), publicKey, extensions),
        key: privateKey.export({ type: 'sec1', format: 'pem' }).toString(),
      }
    },
  }
}

const newKeys = () => generateKeyPairSync('ec', { namedCurve: 'P-256' })

function der(tag: number, ...parts: Buffer[]): Buffer {
  const content = Buffer.concat(parts)
  const size = content.length
  const length = size < 0x80 ? [size] : size < 0x100 ? [0x81, size] : [0x82, size >> 8, size & 0xff]
  return Buffer.concat([Buffer.of(tag, ...length), content])
}

const sequence = (...parts: Buffer[]) => der(0x30, ...parts)
const objectId = (hex: string) => der(0x06, Buffer.from(hex, 'hex'))
const extension = (id: string, value: Buffer) => sequence(objectId(id), der(0x04, value))

const ecdsaWithSha256 = sequence(objectId('2a8648ce3d040302'))
const isAuthority = extension('551d13', sequence(der(0x01, Buffer.of(0xff))))
const maySignCertificates = extension('551d0f', der(0x03, Buffer.of(2, 0x04)))

function alternativeNames(hosts: readonly string[]): Buffer {
  const names = hosts.map((host) =>
    isIPv4(host) ? der(0x87, Buffer.from(host.split('.').map(Number))) : der(0x82, Buffer.from(host)),
  )
  return extension('551d11', sequence(...names))
}

/** Kubernetes reads the common name as the user, and each organization as a group. */
function distinguishedName(commonName: string, organizations: readonly string[]): Buffer {
  const attribute = (id: string, text: string) =>
    der(0x31, sequence(objectId(id), der(0x0c, Buffer.from(text))))
  return sequence(...organizations.map((name) => attribute('55040a', name)), attribute('550403', commonName))
}

function daysFromNow(days: number): Buffer {
  const digits = new Date(Date.now() + days * 86_400_000).toISOString().replace(/\D/g, '')
  return der(0x17, Buffer.from(`${digits.slice(2, 14)}Z`))
}
