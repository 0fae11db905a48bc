// Gets a certificate through a signing request; the authority signs only names under example.com.
// Bug: a refused request is believed without checking that it is for the present name, so a corrected Certificate is marked as refused.
// After: https://github.com/cert-manager/cert-manager/pull/3478
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const dnsName = z
  .string()
  .max(60)
  .regex(/^[a-z0-9]+(\.[a-z0-9]+)*$/)
const Certificate = defineResource({
  group: 'certs.example.com',
  version: 'v1',
  kind: 'Certificate',
  rules: [shortName],
  spec: z.object({ dnsName }),
  status: z.object({ refusedName: z.string() }),
})
const SigningRequest = defineResource({
  group: 'certs.example.com',
  version: 'v1',
  kind: 'SigningRequest',
  rules: [shortName],
  spec: z.object({ dnsName }),
  status: z.object({ subject: z.string(), refused: z.boolean() }),
})
export const apply = [
  {
    apiVersion: 'certs.example.com/v1',
    kind: 'Certificate',
    metadata: { name: 'shop' },
    spec: { dnsName: 'shop.example.com' },
  },
]
export const controllers = ({ repaired }) => [
  defineController(SigningRequest, {
    reconcile: ({ spec }) => ({
      status: { subject: spec.dnsName, refused: !spec.dnsName.endsWith('.example.com') },
    }),
  }),
  defineController(Certificate, {
    owns: [SigningRequest, Secret],
    async reconcile({ metadata: { name }, spec, status }, ctx) {
      const refused = { failed: `${spec.dnsName} was refused`, status: { refusedName: spec.dnsName } }
      if (!repaired && status?.refusedName === spec.dnsName) return refused
      const request = await ctx.apply(SigningRequest, { metadata: { name }, spec })
      const current = request.status?.subject === spec.dnsName
      if (request.status?.refused && (current || !repaired)) return refused
      if (!current) return { waiting: 'for the authority', status: { refusedName: undefined } }
      await ctx.apply(Secret, { metadata: { name }, data: { 'tls.crt': btoa(`signed:${spec.dnsName}`) } })
      return { status: { refusedName: undefined } }
    },
  }),
]
