// A rotation has three stages: trust the next CA as well, serve the next certificate, and forget the old CA.
import { createPrivateKey, type X509Certificate } from 'node:crypto'
import { isIP } from 'node:net'
import type { KeyPair } from '../server.js'
import { bundleOf, certificatesIn, expiryOf } from './source.js'

/** What the replicas share. */
export interface Stage {
  ca: string
  serving: KeyPair
  next?: KeyPair
}

export interface Circumstances {
  host: string
  now: number
  /** How long the API server has had this stage's CAs, as far as this replica knows. */
  trustedForMs: number
  /** Starts a rotation that is not due. */
  force: boolean
}

// Every API server must have seen the new CA before any replica depends on it.
const beforeServingMs = 15_000
// Every replica must have seen the new certificate, even one whose watch is slow to come back.
const beforeForgettingMs = 600_000

/** The stage that is due, which is `stage` itself if nothing is. */
export async function advance(
  stage: Stage,
  { host, now, trustedForMs, force }: Circumstances,
): Promise<Stage> {
  const trusted = certificatesIn(stage.ca)
  const [serving, next] = [stage.serving, stage.next].map((pair) => pair && usable(pair, trusted, now))
  if (stage.next && next && covers(next, host))
    return serving && trustedForMs < beforeServingMs ? stage : { ca: stage.ca, serving: stage.next }

  const works = serving !== undefined && covers(serving, host)
  if (!works || force || isOld(serving, now)) {
    const { issueCertificate } = await import('./issue.js')
    // Another replica may be called by another name.
    const { ca, ...issued } = issueCertificate([...new Set([host, ...hostsOf(serving)])], now)
    const both = bundleOf(trusted) + ca
    return works ? { ca: both, serving: stage.serving, next: issued } : { ca: both, serving: issued }
  }
  const needed = trusted.filter((ca) => serving.verify(ca.publicKey))
  const isOver = needed.length < trusted.length && trustedForMs >= beforeForgettingMs
  return isOver ? { ca: bundleOf(needed), serving: stage.serving } : stage
}

/** How soon another stage may be due. */
export const recheckMs = ({ ca, next }: Stage): number =>
  next ? beforeServingMs / 3 : certificatesIn(ca).length > 1 ? beforeForgettingMs / 3 : 3_600_000

function usable(
  { cert, key }: KeyPair,
  trusted: X509Certificate[],
  now: number,
): X509Certificate | undefined {
  const [certificate] = certificatesIn(cert)
  try {
    if (!certificate?.checkPrivateKey(createPrivateKey(key))) return undefined
  } catch {
    return undefined
  }
  return expiryOf(certificate) > now && trusted.some((ca) => certificate.verify(ca.publicKey))
    ? certificate
    : undefined
}

const covers = (certificate: X509Certificate, host: string): boolean =>
  (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host)) !== undefined

const hostsOf = (certificate: X509Certificate | undefined): string[] =>
  [...(certificate?.subjectAltName ?? '').matchAll(/(?:DNS|IP Address):([^,]+)/g)].flatMap(
    ([, host]) => host ?? [],
  )

/** Whether less than a third of its life is left. */
const isOld = (certificate: X509Certificate, now: number): boolean =>
  expiryOf(certificate) - now < (expiryOf(certificate) - Date.parse(certificate.validFrom)) / 3
