// Node.js signs and reads certificates but cannot encode one. node-forge can, but signs only with RSA, whose keys take
// a hundred times as long to make as those of ECDSA. So node-forge encodes, and Node.js signs.
import { randomBytes, sign, X509Certificate, type KeyObject } from 'node:crypto'
import forge from 'node-forge'

declare module 'node-forge' {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- its types are namespaces, and lack these two forms
  namespace pki {
    function certificateExtensionsToAsn1(extensions: readonly object[]): asn1.Asn1
    function distinguishedNameToAsn1(name: {
      attributes: readonly { type: string; value: string; valueTagClass: asn1.Type }[]
    }): asn1.Asn1
  }
}

const { asn1, pki } = forge
const { Class, Type } = asn1

const oids = { commonName: '2.5.4.3', organization: '2.5.4.10', ecdsaWithSha256: '1.2.840.10045.4.3.2' }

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
  /** As node-forge describes them. */
  extensions: object[]
}

/** A certificate as PEM, signed with the issuer's ECDSA key. */
export function signCertificate(contents: Contents, issuerKey: KeyObject): string {
  const algorithm = sequence(primitive(Type.OID, asn1.oidToDer(oids.ecdsaWithSha256).getBytes()))
  const version3 = asn1.create(Class.CONTEXT_SPECIFIC, Type.NONE, true, [primitive(Type.INTEGER, '\x02')])
  const serialNumber = primitive(Type.INTEGER, `\x01${randomBytes(15).toString('binary')}`)
  const body = sequence(
    version3,
    serialNumber,
    algorithm,
    nameOf(contents.issuer),
    sequence(timeOf(contents.notBefore), timeOf(contents.notAfter)),
    nameOf(contents.subject),
    asn1.fromDer(contents.publicKey.export({ type: 'spki', format: 'der' }).toString('binary')),
    extensionsOf(contents.extensions),
  )
  const signature = sign('sha256', derOf(body), issuerKey).toString('binary')
  return new X509Certificate(
    derOf(sequence(body, algorithm, primitive(Type.BITSTRING, `\0${signature}`))),
  ).toString()
}

const sequence = (...parts: forge.asn1.Asn1[]) => asn1.create(Class.UNIVERSAL, Type.SEQUENCE, true, parts)
const primitive = (type: forge.asn1.Type, bytes: string) => asn1.create(Class.UNIVERSAL, type, false, bytes)
const derOf = (value: forge.asn1.Asn1) => Buffer.from(asn1.toDer(value).getBytes(), 'binary')

/** The short form has two digits for the year, and ends with 2049. */
const timeOf = (date: Date) =>
  date.getUTCFullYear() < 2050
    ? primitive(Type.UTCTIME, asn1.dateToUtcTime(date))
    : primitive(Type.GENERALIZEDTIME, asn1.dateToGeneralizedTime(date))

function nameOf({ commonName, organizations = [] }: Name): forge.asn1.Asn1 {
  const attribute = (type: string, value: string) => ({ type, value, valueTagClass: Type.UTF8 })
  return pki.distinguishedNameToAsn1({
    attributes: [
      ...organizations.map((name) => attribute(oids.organization, name)),
      attribute(oids.commonName, commonName),
    ],
  })
}

function extensionsOf(extensions: object[]): forge.asn1.Asn1 {
  // node-forge encodes an extension's value only when it is set on a certificate.
  const draft = pki.createCertificate()
  draft.setExtensions(extensions)
  return pki.certificateExtensionsToAsn1(draft.extensions)
}
