// The benchmark's controller on Evenkeel. It is JavaScript, as a built one is, so nothing is compiled at start.
import { writeFileSync } from 'node:fs'
import { defineController } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { finalizer, Widget } from './widget.js'

let reconciles = 0
// The driver asks for the count with SIGUSR2.
process.on('SIGUSR2', () => writeFileSync('reconciles', String(reconciles)))

export default defineController(Widget, {
  owns: [ConfigMap],
  concurrency: 16,
  async reconcile({ metadata: { name }, spec }, ctx) {
    reconciles++
    await ctx.apply(ConfigMap, { metadata: { name }, data: { message: spec.message } })
    return { status: { configMap: name } }
  },
  finalizer: { name: finalizer, cleanup() {} },
})
