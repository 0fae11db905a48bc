import { generateKeyPair, randomBytes } from 'node:crypto'
import { isIP } from 'node:net'
import { promisify } from 'node:util'
import forge from 'node-forge'
import type { KeyPair } from '../server.js'

const day = 86_400_000

/** A certificate for a year, from a CA of its own. The CA's key is thrown away, so nothing else can ever be signed. */
export async function issueCertificate(
  hosts: readonly string[],
  now: number,
): Promise<KeyPair & { ca: string }> {
  const [caKeys, keys] = await Promise.all([newKeys(), newKeys()])
  // Two CAs of one name in a bundle would be hard to tell apart.
  const issuer = [{ name: 'commonName', value: `evenkeel-webhook-ca-${randomBytes(4).toString('hex')}` }]
  function sign(subject: typeof issuer, publicKey: string, extensions: object[]): string {
    const certificate = forge.pki.createCertificate()
    certificate.publicKey = forge.pki.publicKeyFromPem(publicKey)
    certificate.serialNumber = `01${randomBytes(15).toString('hex')}`
    // The API server's clock may be behind ours.
    certificate.validity = { notBefore: new Date(now - day), notAfter: new Date(now + 365 * day) }
    certificate.setSubject(subject)
    certificate.setIssuer(issuer)
    certificate.setExtensions(extensions)
    certificate.sign(forge.pki.privateKeyFromPem(caKeys.privateKey), forge.md.sha256.create())
    return forge.pki.certificateToPem(certificate).replaceAll('\r', '')
  }
  const altNames = hosts.map((host) => (isIP(host) ? { type: 7, ip: host } : { type: 2, value: host }))
  return {
    ca: sign(issuer, caKeys.publicKey, [
      { name: 'basicConstraints', cA: true, critical: true },
      { name: 'keyUsage', keyCertSign: true, critical: true },
    ]),
    cert: sign([{ name: 'commonName', value: 'evenkeel-webhook' }], keys.publicKey, [
      { name: 'keyUsage', digitalSignature: true, keyEncipherment: true, critical: true },
      { name: 'extKeyUsage', serverAuth: true },
      { name: 'subjectAltName', altNames },
    ]),
    key: keys.privateKey,
  }
}

const newKeys = (): Promise<{ publicKey: string; privateKey: string }> =>
  promisify(generateKeyPair)('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  })
