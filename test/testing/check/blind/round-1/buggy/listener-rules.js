// Keeps a load balancer's ordered routing rules. Bug: it rewrites the rules in place one by one, so when a path is inserted or
// moved, a path that is still wanted has no rule for a while.
// After: https://github.com/kubernetes-sigs/aws-load-balancer-controller/pull/4039
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Listener = defineResource({
  group: 'balancer.example.com',
  version: 'v1',
  kind: 'Listener',
  spec: z.object({
    paths: z
      .array(
        z
          .string()
          .max(40)
          .regex(/^\/[a-z0-9]*$/),
      )
      .min(1)
      .max(10),
  }),
  status: z.object({ serving: z.array(z.string()) }),
})

export const apply = [
  {
    apiVersion: 'balancer.example.com/v1',
    kind: 'Listener',
    metadata: { name: 'public' },
    spec: { paths: ['/api', '/shop'] },
  },
]
export function setup() {
  const rules = new Map()
  const balancer = {
    async list(id) {
      return [...(rules.get(id) ?? [])]
    },
    async append(id, path) {
      rules.set(id, [...(rules.get(id) ?? []), path])
    },
    async modify(id, position, path) {
      rules.get(id)[position] = path
    },
    async promote(id, from, to) {
      rules.get(id).splice(to, 0, ...rules.get(id).splice(from, 1))
    },
    async truncate(id, count) {
      count ? rules.get(id).splice(count) : rules.delete(id)
    },
  }
  return { balancer, state: () => structuredClone(Object.fromEntries(rules)) }
}
export const invariants = {
  'a path that is served and still wanted has a rule': async ({ client, fakes }) => {
    const [before, listeners, after] = [fakes.state(), await client.list(Listener), fakes.state()]
    return listeners.every(
      (l) =>
        l.metadata.deletionTimestamp ||
        l.spec.paths.every(
          (path) =>
            !l.status?.serving?.includes(path) ||
            before[idOf(l)]?.includes(path) ||
            after[idOf(l)]?.includes(path),
        ),
    )
  },
}
export const controllers = ({ fakes: { balancer }, repaired }) =>
  defineController(Listener, {
    finalizer: {
      name: 'balancer.example.com/rules',
      async cleanup(listener) {
        await balancer.truncate(idOf(listener), 0)
      },
    },
    async reconcile(listener, ctx) {
      const [id, wanted] = [idOf(listener), [...new Set(listener.spec.paths)]]
      await ctx.saveStatus({
        serving: (listener.status?.serving ?? []).filter((path) => wanted.includes(path)),
      })
      for (const [position, path] of wanted.entries()) {
        const rules = await balancer.list(id)
        if (rules[position] === path) continue
        if (!repaired && position < rules.length) {
          await balancer.modify(id, position, path)
          continue
        }
        if (!rules.includes(path)) await balancer.append(id, path)
        await balancer.promote(id, (await balancer.list(id)).indexOf(path), position)
      }
      if ((await balancer.list(id)).length > wanted.length) await balancer.truncate(id, wanted.length)
      return { status: { serving: wanted } }
    },
  })
