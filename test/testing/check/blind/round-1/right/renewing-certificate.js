// Issues a 90-day certificate and renews it after 60 days. Right: the Secret deliberately outlives the Certificate, so that
// servers keep working, and a new Certificate of that name takes it back. The private key is kept across issues unless the
// rotation policy is Always, and key and certificate are always written together.
// After: https://github.com/cert-manager/cert-manager
import { createHash, randomUUID } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const decode = (secret, key) => Buffer.from(secret?.data?.[key] ?? '', 'base64').toString()
const Certificate = defineResource({
  group: 'pki.example.com',
  version: 'v1',
  kind: 'Certificate',
  rules: [shortName],
  spec: z.object({
    host: z
      .string()
      .max(100)
      .regex(/^[a-z0-9]+([.-][a-z0-9]+)*$/),
    rotationPolicy: z.enum(['Never', 'Always']).default('Never'),
  }),
})
const DAY = 86_400_000
const publicPart = (key) => createHash('sha256').update(key).digest('hex')

export const apply = [
  {
    apiVersion: 'pki.example.com/v1',
    kind: 'Certificate',
    metadata: { name: 'shop' },
    spec: { host: 'shop.example.com' },
  },
]
export function setup() {
  return {
    ca: {
      async sign(host, publicKey, notAfter) {
        return `${host} ${publicKey} ${notAfter}`
      },
    },
    state: () => ({}),
  }
}
export const controllers = ({ fakes: { ca } }) =>
  defineController(Certificate, {
    owns: [Secret],
    async reconcile({ metadata, spec }, ctx) {
      const name = `${metadata.name}-tls`
      const stored = await ctx.get(Secret, name, { live: true })
      let [key, certificate] = [decode(stored, 'tls.key'), decode(stored, 'tls.crt')]
      const untilRenewal = () => Number(certificate.split(' ')[2]) - 30 * DAY - ctx.now()
      if (!key || !certificate.startsWith(`${spec.host} ${publicPart(key)} `) || !(untilRenewal() > 0)) {
        if (!key || spec.rotationPolicy === 'Always') key = randomUUID()
        certificate = await ca.sign(spec.host, publicPart(key), Math.floor(ctx.now()) + 90 * DAY)
      }
      await ctx.apply(
        Secret,
        { metadata: { name }, stringData: { 'tls.key': key, 'tls.crt': certificate } },
        { retain: true },
      )
      return { requeueAfter: Math.min(untilRenewal(), DAY) }
    },
  })
