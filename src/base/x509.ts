// Node.js signs and reads certificates but cannot encode one. These few parts of RFC 5280 are written here, since a
// library for them adds 2 MB to each install.
import { randomBytes, sign, X509Certificate, type KeyObject } from 'node:crypto'
import { isIP } from 'node:net'

const tags = {
  boolean: 0x01,
  integer: 0x02,
  bits: 0x03,
  bytes: 0x04,
  oid: 0x06,
  text: 0x0c,
  utcTime: 0x17,
  generalizedTime: 0x18,
  sequence: 0x30,
  set: 0x31,
  dnsName: 0x82,
  ipAddress: 0x87,
  version: 0xa0,
  extensions: 0xa3,
}

/** As DER writes them. */
const oids = {
  commonName: '550403', // 2.5.4.3
  organization: '55040a', // 2.5.4.10
  keyUsage: '551d0f', // 2.5.29.15
  subjectAltName: '551d11', // 2.5.29.17
  basicConstraints: '551d13', // 2.5.29.19
  extKeyUsage: '551d25', // 2.5.29.37
  serverAuth: '2b06010505070301', // 1.3.6.1.5.5.7.3.1
  ecdsaWithSha256: '2a8648ce3d040302', // 1.2.840.10045.4.3.2
}

function der(tag: keyof typeof tags, ...parts: Uint8Array[]): Buffer {
  const content = Buffer.concat(parts)
  const digits: number[] = []
  for (let rest = content.length; rest > 0; rest >>= 8) digits.unshift(rest & 0xff)
  const length = content.length < 0x80 ? [content.length] : [0x80 | digits.length, ...digits]
  return Buffer.concat([Uint8Array.of(tags[tag], ...length), content])
}

const sequence = (...parts: Uint8Array[]): Buffer => der('sequence', ...parts)
const oid = (name: keyof typeof oids): Buffer => der('oid', Buffer.from(oids[name], 'hex'))
const yes = der('boolean', Uint8Array.of(0xff))

const extension = (name: keyof typeof oids, value: Buffer, { critical = false } = {}): Buffer =>
  sequence(oid(name), ...(critical ? [yes] : []), der('bytes', value))

/** Bit 0 is the highest, and the first byte counts the unused ones. */
const keyUsage = (bit: number): Buffer =>
  extension('keyUsage', der('bits', Uint8Array.of(7 - bit, 0x80 >> bit)), { critical: true })

export const extensions = {
  isAuthority: extension('basicConstraints', sequence(yes), { critical: true }),
  digitalSignature: keyUsage(0),
  keyCertSign: keyUsage(5),
  serverAuth: extension('extKeyUsage', sequence(oid('serverAuth'))),
  altNames: (hosts: readonly string[]): Buffer =>
    extension('subjectAltName', sequence(...hosts.map(altName))),
}

function altName(host: string): Buffer {
  if (!isIP(host)) return der('dnsName', Buffer.from(host))
  if (isIP(host) === 4) return der('ipAddress', Uint8Array.from(host.split('.'), Number))
  // A URL writes an address in hexadecimal groups alone.
  const [start = '', end = ''] = new URL(`http://[${host.replace(/%.*/, '')}]`).hostname
    .slice(1, -1)
    .split('::')
    .map((half) =>
      half
        .split(':')
        .map((group) => group.padStart(4, '0'))
        .join(''),
    )
  return der('ipAddress', Buffer.from(start.padEnd(32 - end.length, '0') + end, 'hex'))
}

interface Name {
  commonName: string
  organizations?: readonly string[]
}

interface Contents {
  subject: Name
  publicKey: KeyObject
  issuer: Name
  notBefore: Date
  notAfter: Date
  /** Some of {@link extensions}. */
  extensions: Buffer[]
}

/** A certificate as PEM, signed with the issuer's ECDSA key. */
export function signCertificate(contents: Contents, issuerKey: KeyObject): string {
  const algorithm = sequence(oid('ecdsaWithSha256'))
  const version3 = der('version', der('integer', Uint8Array.of(2)))
  const serialNumber = der('integer', Uint8Array.of(1), randomBytes(15))
  const body = sequence(
    version3,
    serialNumber,
    algorithm,
    nameOf(contents.issuer),
    sequence(timeOf(contents.notBefore), timeOf(contents.notAfter)),
    nameOf(contents.subject),
    contents.publicKey.export({ type: 'spki', format: 'der' }),
    der('extensions', sequence(...contents.extensions)),
  )
  const signature = der('bits', Uint8Array.of(0), sign('sha256', body, issuerKey))
  return new X509Certificate(sequence(body, algorithm, signature)).toString()
}

/** The short form has two digits for the year, and ends with 2049. */
function timeOf(date: Date): Buffer {
  const text = date.toISOString().replace(/[-:T]|\.\d+/g, '')
  return date.getUTCFullYear() < 2050
    ? der('utcTime', Buffer.from(text.slice(2)))
    : der('generalizedTime', Buffer.from(text))
}

function nameOf({ commonName, organizations = [] }: Name): Buffer {
  const attribute = (type: keyof typeof oids, value: string): Buffer =>
    der('set', sequence(oid(type), der('text', Buffer.from(value))))
  return sequence(
    ...organizations.map((name) => attribute('organization', name)),
    attribute('commonName', commonName),
  )
}
