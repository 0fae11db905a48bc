// Keeps a disk for each Volume, in a service that chooses its own ids and whose reads lag behind its writes.
import { defineController, defineOutside, defineResource } from 'evenkeel'
import { z } from 'zod'
import { fakeCloud, type Cloud, type DiskSpec } from './cloud.js'

export const Volume = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Volume',
  spec: z.object({ gigabytes: z.int().min(1).default(10) }),
  status: z.object({ id: z.string().optional() }),
})

export function volumeController(cloud: Cloud) {
  const disk = defineOutside(Volume, {
    name: 'disk',
    create: (desired: DiskSpec, { token }) => cloud.create({ ...desired, tag: token }),
    find: ({ token }) => cloud.idByTag(token),
    read: (id) => cloud.get(id),
    update: (id, { gigabytes }) => cloud.resize(id, gigabytes),
    delete: (id) => cloud.delete(id),
    readsLag: '5s',
  })
  return defineController(Volume, {
    outside: [disk],
    async reconcile({ spec }, ctx) {
      const { id } = await ctx.ensure(disk, { gigabytes: spec.gigabytes })
      return { status: { id } }
    },
  })
}

export default volumeController(fakeCloud({ lagMs: 2000 }))
