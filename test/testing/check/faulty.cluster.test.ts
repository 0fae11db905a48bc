import { defineController } from 'evenkeel'
import { ConfigMap, Pod, Secret } from 'evenkeel/kinds'
import { checkConvergence, ConvergenceError } from 'evenkeel/testing'
import { randomUUID } from 'node:crypto'
import { setTimeout as delay } from 'node:timers/promises'
import { inject, test } from 'vitest'
import { Widget } from '../../support/widget.js'

const named = (name, more?) => ({ metadata: { name }, ...more })
const finalizer = (cleanup) => ({ name: 'example.com/cleanup', cleanup })
const pod = named('w', { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'none' }] } })

let podsStarted = 0

function cloud() {
  const disks = new Map()
  return {
    state: () => disks,
    create(id = randomUUID()) {
      disks.set(id, 'attached')
      return id
    },
    remove(id) {
      if (!disks.delete(id)) throw new Error(`There is no disk ${id}`)
    },
  }
}

// Each is given only the kind of fault that exposes it, to save time. The command's test tries them all.
const cases = {
  'a child with a random name': {
    controller: () => ({
      async reconcile({ status }, ctx) {
        return {
          status: {
            text: status?.text ?? (await ctx.apply(ConfigMap, named(`w-${randomUUID()}`))).metadata.name,
          },
        }
      },
    }),
    plan: 'crash-after:0:configmaps/w-*:1',
    problem: /^extra-child: ConfigMap w-[\da-f-]{36} was created/m,
  },

  'a second write that is skipped once the first exists': {
    controller: () => ({
      async reconcile(_, ctx) {
        if (await ctx.get(ConfigMap, 'w')) return
        await ctx.apply(ConfigMap, named('w'))
        await ctx.apply(Secret, named('w'))
      },
    }),
    plan: 'unavailable:0:secrets/w:1',
    problem: /^different-state: Secret w is missing$/,
  },

  'progress kept only in a variable of a module': {
    options: { controllers: new URL('fixtures/forgetful.ts', import.meta.url) },
    plan: 'crash-after:0:widgets/w/status:1',
    problem: /ConfigMap w is missing/,
  },

  'cleanup that is not repeatable': {
    controller: (disks) => ({
      reconcile: () => void disks.create('w'),
      finalizer: finalizer(() => disks.remove('w')),
    }),
    plan: 'crash-before:1:widgets/w:1',
    problem: /^stuck: Widget w is never deleted. It is held by example.com\/cleanup/,
  },

  'a timestamp in status': {
    controller: () => ({
      reconcile: (_, ctx) => ({ status: { text: new Date(ctx.now()).toISOString().slice(0, 19) } }),
    }),
    plan: 'restart:0',
    problem: /^endless-writing: .* Widget w: status.text is "20/,
  },

  'a timestamp that makes status loop': {
    controller: () => ({
      reconcile: () => ({ status: { text: new Date().toISOString() }, requeueAfter: '1s' }),
    }),
    plan: 'undisturbed',
    problem: /^endless-writing: The controller wrote widgets\/w\/status more than 100 times/,
  },

  'any error taken for a failure': {
    controller: () => ({
      reconcile: (_, ctx) =>
        ctx.apply(ConfigMap, named('w')).then(
          () => {},
          (error) => ({ failed: error.message, requeueAfter: '1m' }),
        ),
    }),
    plan: 'quota:0:configmaps/w:1',
    problem: /^false-failure: Widget w was Stalled as Failed: .*exceeded quota[^\n]*$/,
  },

  'an outside resource that is undone only by a catch block': {
    controller: (disks) => ({
      async reconcile({ status }, ctx) {
        if (status?.text) return
        const text = disks.create()
        await ctx.saveStatus({ text }).catch((error) => {
          disks.remove(text)
          throw error
        })
      },
    }),
    plan: 'crash-before:0:widgets/w/status:1',
    problem: /^different-state: fakes: [\da-f-]{36} is "attached", and absent when undisturbed/,
  },

  'cleanup that trusts status to know of every child': {
    controller: () => ({
      async reconcile(_, ctx) {
        await ctx.apply(ConfigMap, named('w'), { owner: false })
        return { status: { text: 'w' } }
      },
      finalizer: finalizer(({ status }, ctx) => status?.text && ctx.delete(ConfigMap, status.text)),
    }),
    plan: 'crash-and-delete:0:widgets/w/status:1',
    problem: /^leak: ConfigMap w outlives the deletion$/,
  },

  'a state that must be seen to be passed': {
    controller: () => ({
      owns: [Pod],
      async reconcile({ status }, ctx) {
        const phase = ((await ctx.get(Pod, 'w')) ?? (await ctx.apply(Pod, pod))).status.phase
        if (phase === 'Succeeded' && status?.text === 'ran') return
        return { waiting: 'for its pod', status: phase === 'Running' ? { text: 'ran' } : {} }
      },
    }),
    options: {
      quiet: '2s',
      // In the two undisturbed runs the pod waits until it has been seen, however slow the machine.
      async pods(_, { client }) {
        const end = ++podsStarted > 2 ? Date.now() + 1000 : Infinity
        while (Date.now() < end && !(await client.get(Widget, 'w')).status?.text) await delay(50)
      },
    },
    plan: 'expired-watch:0:pods:1',
    problem: /Widget w: status.text is absent, and "ran" when undisturbed/,
  },

  'a cache taken for the truth': {
    controller: () => ({
      watches: [Secret],
      reconcile: async ({ spec }, ctx) =>
        spec.uses && !(await ctx.get(Secret, spec.uses)) ? { failed: 'No licence' } : {},
    }),
    options: {
      steps: {
        async licence({ client }) {
          await client.create(Secret, named('licence'))
          await delay(500) // for the watch to bring it
          await client.patch(Widget, 'w', { spec: { uses: 'licence' } })
        },
      },
    },
    plan: 'lagging-watch:1:secrets:1',
    problem: /^false-failure: Widget w was Stalled as Failed: No licence$/,
  },

  'a reconcile that always throws': {
    controller: () => ({ reconcile: () => Promise.reject(new Error('No route')) }),
    plan: 'undisturbed',
    problem: /^stuck: Widget w keeps failing: No route$/,
  },
}

test.concurrent.for(Object.keys(cases))('finds %s', async (name, { expect }) => {
  const { controller, options, plan, problem } = cases[name]
  const error = await checkConvergence({
    kubeconfig: inject('kubeconfig'),
    setup: cloud,
    controllers: ({ fakes }) => defineController(Widget, { owns: [ConfigMap], ...controller(fakes) }),
    apply: ['test/testing/check/fixtures/widget.yaml'],
    faults: plan === 'undisturbed' ? undefined : [plan.split(':')[0]],
    ...options,
  }).catch((thrown) => thrown)

  expect(error).toBeInstanceOf(ConvergenceError)
  const { finding } = error.report
  expect(finding, error.message).toMatchObject({ plan, confirmed: true })
  expect(
    finding.problems.map(({ type, message }) => `${type}: ${message}`).join('\n'),
    error.message,
  ).toMatch(problem)
})
