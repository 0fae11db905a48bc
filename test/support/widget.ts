import { z } from 'zod'
import { defineResource } from '../../src/index.js'

/** The resource that the runtime's tests reconcile. */
export const Widget = defineResource({
  group: 'test.evenkeel.dev',
  version: 'v1',
  kind: 'Widget',
  shortNames: ['wg'],
  spec: z.object({
    text: z
      .string()
      .refine((text) => text !== 'unacceptable', 'must be acceptable')
      .default('first'),
    uses: z.string().optional(),
  }),
  status: z.object({
    text: z.string().optional(),
    id: z.string().optional(),
    phase: z.string().optional(),
    count: z.int().optional(),
  }),
})
