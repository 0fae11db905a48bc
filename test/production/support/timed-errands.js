// Errands that wait for an outside service, and say when each reconcile begins and ends.
import { appendFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { defineController } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { Errand } from './errands.js'

const { REPLICA: replica = '', JOURNAL: journal, SERVICE_MS: serviceMs = '50' } = process.env

/** Every process on a machine shares this clock. @param {string} step @param {string} name */
const note = (step, name) =>
  journal && appendFileSync(journal, `${process.hrtime.bigint()} ${replica} ${step} ${name}\n`)

export default defineController(Errand, {
  owns: [ConfigMap],
  concurrency: 4,
  async reconcile({ metadata: { name }, spec }, ctx) {
    note('begin', name)
    try {
      await sleep(Number(serviceMs))
      await ctx.apply(ConfigMap, { metadata: { name }, data: { note: spec.note } })
    } finally {
      note('end', name)
    }
  },
})
