import { defineResource } from 'evenkeel'
import { z } from 'zod'

export const finalizer = 'bench.example.com/cleanup'

/** Asks for a ConfigMap that holds its message. Every contender runs on the CRD made from this. */
export const Widget = defineResource({
  group: 'bench.example.com',
  version: 'v1',
  kind: 'Widget',
  spec: z.object({ message: z.string() }),
  status: z.object({ configMap: z.string().optional() }),
})
