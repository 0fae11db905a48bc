// Keeps a signed certificate in a Secret. Bug: only the DNS names decide whether the stored certificate is current, so a change
// of issuer leaves the old issuer's certificate in place.
// After: https://github.com/cert-manager/cert-manager/issues/813
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const decode = (secret, key) => Buffer.from(secret?.data?.[key] ?? '', 'base64').toString()
const Certificate = defineResource({
  group: 'certs.example.com',
  version: 'v1',
  kind: 'Certificate',
  rules: [shortName],
  spec: z.object({
    issuer: z.enum(['staging', 'production']),
    dnsNames: z
      .array(
        z
          .string()
          .max(100)
          .regex(/^[a-z0-9]+([.-][a-z0-9]+)*$/),
      )
      .min(1)
      .max(10),
  }),
})

export const apply = [
  {
    apiVersion: 'certs.example.com/v1',
    kind: 'Certificate',
    metadata: { name: 'shop' },
    spec: { issuer: 'staging', dnsNames: ['shop.example.com'] },
  },
]
export function setup() {
  return {
    ca: {
      async sign(issuer, names) {
        return `${issuer}\n${names.join(',')}`
      },
    },
    state: () => ({}),
  }
}
export const controllers = ({ fakes: { ca }, repaired }) =>
  defineController(Certificate, {
    owns: [Secret],
    async reconcile({ metadata, spec }, ctx) {
      const name = `${metadata.name}-tls`
      let certificate = decode(await ctx.get(Secret, name), 'tls.crt')
      const [signedBy, signedFor] = certificate.split('\n')
      let current = signedFor === spec.dnsNames.join(',')
      if (repaired) current &&= signedBy === spec.issuer
      if (!current) certificate = await ca.sign(spec.issuer, spec.dnsNames)
      await ctx.apply(Secret, { metadata: { name }, stringData: { 'tls.crt': certificate } })
    },
  })
