// Cordons the node of the same name for as long as the object exists, and then puts it back as it was. Bug: it always
// uncordons at the end, even a node that an administrator had cordoned beforehand.
// After: https://github.com/NVIDIA/k8s-driver-manager/issues/212
import { defineController, defineResource } from 'evenkeel'
import { Node } from 'evenkeel/kinds'
import { z } from 'zod'

const ServiceWindow = defineResource({
  group: 'nodes.example.com',
  version: 'v1',
  kind: 'ServiceWindow',
  scope: 'Cluster',
  spec: z.object({ reason: z.string().min(1).max(200) }),
})

export const apply = [
  { apiVersion: 'v1', kind: 'Node', metadata: { name: 'worker-1' }, spec: {} },
  {
    apiVersion: 'nodes.example.com/v1',
    kind: 'ServiceWindow',
    metadata: { name: 'worker-1' },
    spec: { reason: 'driver upgrade' },
  },
]
const MARK = 'nodes.example.com/cordoned-for-service'
const setCordon = (ctx, { metadata: { name, resourceVersion } }, on) =>
  ctx.client.patch(Node, name, {
    metadata: { resourceVersion, annotations: { [MARK]: on ? 'true' : null } },
    spec: { unschedulable: on || null },
  })

export const controllers = ({ repaired }) =>
  defineController(ServiceWindow, {
    watches: [{ kind: Node, verbs: ['patch'] }],
    finalizer: {
      name: 'nodes.example.com/uncordon',
      async cleanup({ metadata: { name } }, ctx) {
        const node = await ctx.get(Node, name, { live: true })
        if (node && (!repaired || node.metadata.annotations?.[MARK])) await setCordon(ctx, node, false)
      },
    },
    async reconcile({ metadata: { name } }, ctx) {
      const node = await ctx.get(Node, name)
      if (!node) return { waiting: `for node ${name}` }
      if (!node.spec?.unschedulable) await setCordon(ctx, node, true)
    },
  })
