import { z } from 'zod'
import { defineController, defineOutside, defineResource, type ObjectOf } from '../../../../src/index.js'
import { readsLagMs, type Cloud } from './cloud.js'

export const Volume = defineResource({
  group: 'test.evenkeel.dev',
  version: 'v1',
  kind: 'Volume',
  spec: z.object({
    /** Tells apart the objects that have had one name. A restore keeps it. */
    life: z.int(),
    size: z.int(),
    hasSpare: z.boolean().optional(),
    adopt: z.string().optional(),
  }),
  status: z.object({ id: z.string().optional() }),
})
export type Volume = ObjectOf<typeof Volume>

export const strategies = ['find', 'idempotent', 'neither'] as const
export type Strategy = (typeof strategies)[number]

/** By a label, which no generation reflects. */
export const isRetained = ({ metadata }: Volume) => metadata.labels?.retain === 'true'

export const purposeOf = ({ metadata, spec }: Volume, key = 'main') => `${metadata.name} ${spec.life} ${key}`

export function volumeController(
  strategy: Strategy,
  api: ReturnType<Cloud['clientOf']>,
  onDelete: (id: string, owner: Volume) => void,
) {
  const disk = defineOutside(Volume, {
    name: 'disk',
    create: ({ size }: { size: number }, { token, owner, key }) =>
      api.create(size, token, purposeOf(owner, key)),
    find: strategy === 'find' ? ({ token }) => api.find(token) : undefined,
    idempotent: strategy === 'idempotent',
    read: (id) => api.read(id),
    update: (id, { size }) => api.update(id, size),
    delete: (id, { owner }) => (onDelete(id, owner), api.delete(id)),
    retain: isRetained,
    adopt: ({ spec }, key) => (key ? undefined : spec.adopt),
    readsLag: readsLagMs,
    rate: '20/s',
    poll: '6s',
  })
  return defineController(Volume, {
    outside: [disk],
    async reconcile({ spec: { size, hasSpare } }, ctx) {
      const { id } = await ctx.ensure(disk, { size })
      await ctx.ensure(disk, hasSpare ? { size } : undefined, { key: 'spare' })
      return { status: { id } }
    },
  })
}
