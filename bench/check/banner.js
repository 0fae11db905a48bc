// The controller in the README.
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

export const Banner = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Banner',
  spec: z.object({ text: z.string() }),
  status: z.object({ letters: z.int() }),
})

export default defineController(Banner, {
  owns: [ConfigMap],
  async reconcile({ metadata: { name }, spec: { text } }, ctx) {
    // The benchmark sets this for the release that it plans.
    const release = process.env.BANNER_RELEASE ?? '1'
    await ctx.apply(ConfigMap, { metadata: { name }, data: { text, release } })
    return { status: { letters: text.length } }
  },
})
