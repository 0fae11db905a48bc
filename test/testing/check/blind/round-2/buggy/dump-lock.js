// Dumps a database, one dump at a time, under a Lease. The Lease is given up only in the pass that finishes the dump, so if that one step fails, all later dumps wait for ever.
// After: https://github.com/percona/percona-server-mongodb-operator/pull/2452
import { defineController, defineResource } from 'evenkeel'
import { Lease } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const fixed = { rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] }
const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Dump = defineResource({
  group: 'dumps.example.com',
  version: 'v1',
  kind: 'Dump',
  spec: z.object({ database: label.meta(fixed) }),
  status: z.object({ done: z.boolean() }),
})

export const apply = ['first', 'second'].map((name) => ({
  apiVersion: 'dumps.example.com/v1',
  kind: 'Dump',
  metadata: { name },
  spec: { database: 'shop' },
}))

export function setup() {
  const dumps = new Map()
  const agent = {
    async dumpIfAbsent(key, database) {
      if (!dumps.has(key)) dumps.set(key, database)
    },
    async erase(key) {
      dumps.delete(key)
    },
  }
  return { agent, state: () => Object.fromEntries(dumps) }
}

export const controllers = ({ fakes: { agent }, repaired }) =>
  defineController(Dump, {
    owns: [Lease],
    finalizer: {
      name: 'dumps.example.com/erase',
      async cleanup(dump, ctx) {
        await agent.erase(idOf(dump))
        await ctx.deleteChild(Lease, `${dump.spec.database}-dump-lock`)
      },
    },
    async reconcile(dump, ctx) {
      const lock = `${dump.spec.database}-dump-lock`
      if (dump.status?.done) {
        if (repaired) await ctx.deleteChild(Lease, lock)
        return
      }
      if (
        !(await ctx.claim(Lease, { metadata: { name: lock }, spec: { holderIdentity: dump.metadata.name } }))
      )
        return { waiting: 'for another dump to end' }
      await agent.dumpIfAbsent(idOf(dump), dump.spec.database)
      await ctx.saveStatus({ done: true })
      await ctx.deleteChild(Lease, lock)
    },
  })
