import { createPrivateKey, X509Certificate } from 'node:crypto'
import { expect, test } from 'vitest'
import { newAuthority } from '../../src/base/authority.js'

test('a certificate has its names, its hosts and its key, and only its own authority has signed it', () => {
  const [authority, other] = ['ours', 'ours'].map((name) => newAuthority(name, Date.now()))
  const holder = { groups: ['system:masters', 'équipe_1'], hosts: ['hook.shop.svc', '10.96.0.1', 'fd00::1'] }
  const { cert, key } = authority.issue('zoë@example.com', holder)
  const [issued, ca] = [cert, authority.cert].map((pem) => new X509Certificate(pem))

  expect(issued.subject).toBe('O=system:masters\nO=équipe_1\nCN=zoë@example.com')
  expect([issued.checkHost('hook.shop.svc'), issued.checkIP('10.96.0.1'), issued.checkIP('fd00::1')]).toEqual(
    holder.hosts,
  )
  expect(issued.checkPrivateKey(createPrivateKey(key))).toBe(true)
  expect([ca.ca, issued.ca, issued.checkIssued(ca), issued.verify(ca.publicKey)]).toEqual([
    true,
    false,
    true,
    true,
  ])
  expect(issued.verify(new X509Certificate(other.cert).publicKey)).toBe(false)
})

test.each(['::', '::1', 'fd00::', '1:2:3:4:5:6:7:8', '::ffff:a00:1'])(
  'a certificate can be for the address %s, among many hosts',
  (address) => {
    const hosts = [...Array.from({ length: 40 }, (_, index) => `host-${index}.example.com`), address]
    const { cert } = newAuthority('ours', Date.now()).issue('server', { hosts })
    expect(new X509Certificate(cert).checkIP(address)).toBe(address)
  },
)

test("a server's certificate can be kept from clients", () => {
  const usageOf = (holder) => new X509Certificate(newAuthority('ours', 0).issue('a', holder).cert).keyUsage
  expect([usageOf({ serverOnly: true }), usageOf({})]).toEqual([['1.3.6.1.5.5.7.3.1'], undefined])
})

test('it is valid from a day ago for a year, beyond 2049 too', () => {
  const { validFrom, validTo } = new X509Certificate(newAuthority('ours', Date.UTC(2049, 5, 2)).cert)
  expect([validFrom, validTo].map(Date.parse)).toEqual([Date.UTC(2049, 5, 1), Date.UTC(2050, 5, 2)])
})
