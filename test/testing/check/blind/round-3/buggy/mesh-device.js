// Registers a device in a private network. Bug: if the device has already been removed there, deletion fails for ever.
// After: https://github.com/tailscale/tailscale/issues/9773
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const key = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const Device = defineResource({
  group: 'mesh-device.example.com',
  version: 'v1',
  kind: 'Device',
  rules,
  spec: z.object({ tag: label }),
})

export const apply = [
  {
    apiVersion: 'mesh-device.example.com/v1',
    kind: 'Device',
    metadata: { name: 'wiki' },
    spec: { tag: 'web' },
  },
]
export function setup() {
  const devices = {}
  const control = {
    async register(id, tag) {
      devices[id] = { tag }
    },
    async remove(id) {
      if (!devices[id]) throw Object.assign(new Error('no such device'), { missing: true })
      delete devices[id]
    },
  }
  return { control, state: () => structuredClone(devices) }
}
export const controllers = ({ fakes: { control }, repaired }) =>
  defineController(Device, {
    finalizer: {
      name: 'mesh-device.example.com/device',
      async cleanup(o) {
        try {
          await control.remove(key(o))
        } catch (error) {
          if (!(repaired && error.missing)) throw error
        }
      },
    },
    async reconcile(o) {
      await control.register(key(o), o.spec.tag)
    },
  })
