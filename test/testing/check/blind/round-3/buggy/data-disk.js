// Keeps a cloud disk at least as large as asked. Bug: sizes are compared in whole gibibytes, so growth by a part of one is dropped.
// After: https://github.com/zalando/postgres-operator/issues/135
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const key = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const DataDisk = defineResource({
  group: 'data-disk.example.com',
  version: 'v1',
  kind: 'DataDisk',
  rules,
  spec: z.object({
    sizeMi: z
      .int()
      .min(128)
      .max(1048576)
      .meta({ rules: [{ rule: 'self >= oldSelf', message: 'a disk cannot shrink' }] }),
  }),
  status: z.object({ sizeMi: z.int() }).partial(),
})

export const apply = [
  {
    apiVersion: 'data-disk.example.com/v1',
    kind: 'DataDisk',
    metadata: { name: 'pgdata' },
    spec: { sizeMi: 512 },
  },
]
export function setup() {
  const held = {}
  const disks = {
    async get(id) {
      return structuredClone(held[id])
    },
    async put(id, value) {
      held[id] = structuredClone(value)
    },
    async remove(id) {
      delete held[id]
    },
  }
  return { disks, state: () => structuredClone(held) }
}
export const controllers = ({ fakes: { disks }, repaired }) =>
  defineController(DataDisk, {
    finalizer: { name: 'data-disk.example.com/disk', cleanup: (o) => disks.remove(key(o)) },
    async reconcile(o) {
      const units = (mi) => (repaired ? mi : Math.floor(mi / 1024))
      const disk = await disks.get(key(o))
      if (disk && units(disk.sizeMi) >= units(o.spec.sizeMi)) return { status: { sizeMi: disk.sizeMi } }
      await disks.put(key(o), { sizeMi: o.spec.sizeMi })
      return { status: { sizeMi: o.spec.sizeMi } }
    },
  })
