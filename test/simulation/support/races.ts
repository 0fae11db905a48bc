// Controllers written the obvious way, in situations where only one of the runtime's guards prevents a wrong result.
import { defineController, TerminalError } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { deletesObjects, faultEntries, faultNames } from '../../../src/testing/check/scenario/faults.js'
import { Widget } from '../../support/widget.js'

const widget = (name, spec = {}) => ({
  apiVersion: Widget.apiVersion,
  kind: 'Widget',
  metadata: { name },
  spec,
})
const configMap = (name, data?) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data })
const edit = (client, text, name = 'a') => client.patch(Widget, name, { spec: { text } })

function unlessTerminal(error) {
  if (!(error instanceof TerminalError)) throw error
}

/**
 * `optionsFor` gets `truth`, which reads the server past every cache, and `breach`, which fails the run.
 * The faults are those of timing and of crashes, since the steps are the history that matters.
 */
const race = (optionsFor, scenario) => ({
  setup: ({ client }) => ({ client, breaches: [], memory: new Map() }),
  controllers: ({ fakes: { client, breaches, memory } }) =>
    defineController(Widget, {
      owns: [ConfigMap],
      ...optionsFor({ truth: client, breach: (what) => breaches.push(what), memory }),
    }),
  apply: [widget('a')],
  skip: faultNames.filter(
    (fault) => deletesObjects(fault) || (faultEntries[fault].at === 'script' && fault !== 'stale-view'),
  ),
  ends: ['Widget a: Ready'],
  ...scenario,
  atRest: {
    'nothing has gone wrong': ({ fakes: { breaches } }) => {
      if (breaches[0]) throw new Error(breaches[0])
    },
    ...scenario.atRest,
  },
})

const contest = (options) =>
  race(
    ({ breach, memory }) => ({
      async reconcile({ metadata, spec }, ctx) {
        if (metadata.deletionTimestamp || spec.text === 'idle') return
        const applied = ctx.apply(ConfigMap, configMap('free', { by: metadata.name }), {
          adopt: true,
          ...options,
        })
        if (!(await applied.catch(unlessTerminal))) return
        if (memory.set(metadata.name, true).size > 1 && !memory.has('over')) breach('Both have taken it')
      },
    }),
    {
      apply: [widget('a', { text: 'idle' }), widget('b', { text: 'idle' }), configMap('free')],
      steps: {
        'both want it': ({ client }) => Promise.all(['a', 'b'].map((name) => edit(client, 'take', name))),
        // When the winner is deleted, the other may have it.
        'the contest is over': ({ fakes }) => void fakes.memory.set('over', true),
      },
      // Either may win.
      ignore: ['ConfigMap', 'Widget'],
    },
  )

export const races = {
  'two owners adopt one object': contest({}),

  'two objects apply to one target': contest({ owner: false }),

  'an autoscaler changes an initial value': race(
    () => ({
      async reconcile({ spec }, ctx) {
        await ctx.apply(ConfigMap, configMap('a', { text: spec.text, size: '1' }), { initial: ['data.size'] })
      },
    }),
    {
      steps: {
        async 'scale it, and edit the owner'({ client }) {
          await client.patch(ConfigMap, 'a', { data: { size: '5' } })
          await edit(client, 'second')
        },
      },
    },
  ),

  'work is asked for and called off': race(
    ({ truth, breach }) => ({
      async reconcile({ spec }, ctx) {
        if (spec.text !== 'go') return
        const [owner, before] = await Promise.all([truth.get(Widget, 'a'), truth.get(ConfigMap, 'work')])
        const work = await ctx.createOnce(ConfigMap, configMap('work'))
        if (work && !before && owner?.spec.text === 'stop' && !owner.status.createdOnce)
          breach('The work began after it was called off')
      },
    }),
    {
      steps: {
        async 'ask for it, and call it off'({ client }) {
          await edit(client, 'go')
          await edit(client, 'stop')
        },
      },
      ignore: ['ConfigMap', 'Widget:status.createdOnce'],
    },
  ),

  'work runs once, and is cleared away': race(
    ({ truth, breach, memory }) => ({
      async reconcile({ status }, ctx) {
        if (!memory.has('is allowed')) return
        if (
          status.createdOnce &&
          !(await ctx.child(ConfigMap, 'result')) &&
          (await truth.get(ConfigMap, 'result'))
        )
          breach('A child was taken for gone')
        await ctx.createOnce(ConfigMap, configMap('result'))
        await ctx.createOnce(ConfigMap, configMap('work'))
      },
    }),
    {
      steps: {
        async 'allow it, and delete it when it is recorded'({ client, fakes }) {
          fakes.memory.set('is allowed', true)
          await edit(client, 'second')
          while ((await client.get(Widget, 'a')).status.createdOnce?.length !== 2)
            await new Promise((resolve) => setTimeout(resolve, 200))
          await client.delete(ConfigMap, 'work')
        },
      },
    },
  ),

  'a child is dropped and wanted again': race(
    ({ truth, breach, memory }) => ({
      owns: [{ kind: ConfigMap, prune: true }],
      async reconcile({ spec }, ctx) {
        const [owner, child] = await Promise.all([truth.get(Widget, 'a'), truth.get(ConfigMap, 'data')])
        if (memory.get('is wanted') && owner && !child) breach('A child was pruned after it was wanted again')
        memory.set('is wanted', child && owner?.spec.text === 'again')
        if (spec.text !== 'none') await ctx.apply(ConfigMap, configMap('data'))
      },
    }),
    {
      steps: {
        async 'drop it, and want it again'({ client }) {
          await edit(client, 'none')
          await edit(client, 'again')
        },
      },
      ignore: ['ConfigMap'],
    },
  ),

  'someone copies a child that is owned by label': race(
    () => ({
      owns: [{ kind: ConfigMap, byLabel: true }],
      reconcile: async (_, ctx) => void (await ctx.apply(ConfigMap, configMap('child', { a: 'b' }))),
    }),
    {
      steps: {
        async 'copy it, and delete the owner'({ client }) {
          const { labels, annotations, managedFields } = (await client.get(ConfigMap, 'child')).metadata
          await client.create(ConfigMap, { metadata: { name: 'copy', labels, annotations } })
          // As a tool for backups does.
          await client.patch(ConfigMap, 'copy', { metadata: { managedFields } })
          await client.delete(Widget, 'a')
        },
        async 'the copy is still there'({ client }) {
          if (!(await client.get(ConfigMap, 'copy'))) throw new Error('The copy was deleted')
          await client.delete(ConfigMap, 'copy')
          await client.create(Widget, widget('a'))
        },
      },
    },
  ),

  'a cleanup deletes what has just been made': race(
    () => ({
      reconcile() {},
      finalizer: {
        name: 'test.evenkeel.dev/cleanup',
        cleanup: async ({ metadata }, ctx) => void (await ctx.client.delete(ConfigMap, metadata.name)),
      },
    }),
    {
      apply: [widget('a'), widget('b')],
      steps: {
        async 'make it, and delete the owner'({ client }) {
          await client.create(ConfigMap, configMap('b'))
          await client.delete(Widget, 'b')
        },
      },
    },
  ),

  'another controller adds its finalizer': race(
    () => ({ reconcile() {}, finalizer: { name: 'test.evenkeel.dev/cleanup', cleanup() {} } }),
    {
      steps: {
        async 'create one, and hold it'({ client }) {
          await client.create(Widget, widget('b'))
          const metadata = { name: 'b', finalizers: ['other.example.com/hold'] }
          await client.apply(Widget, { metadata }, { fieldManager: 'other' })
        },
        'let it go': ({ client }) =>
          client.apply(Widget, { metadata: { name: 'b' } }, { fieldManager: 'other' }),
      },
    },
  ),

  "a stranger takes a child's name": race(
    () => ({
      async reconcile({ spec }, ctx) {
        if (spec.text === 'go')
          await ctx.apply(ConfigMap, configMap('name', { by: 'a' })).catch(unlessTerminal)
      },
    }),
    {
      steps: {
        async 'take it, and edit the owner'({ client }) {
          await client.create(ConfigMap, configMap('name', { by: 'a stranger' }))
          await edit(client, 'go')
        },
      },
    },
  ),

  'three objects share one slot': race(
    () => ({
      limits: [{ pool: 'slot', max: 1, holds: ({ status }) => status.phase === 'Running' }],
      async reconcile({ metadata: { name } }, ctx) {
        const work = await ctx.createOnce(ConfigMap, configMap(name))
        return work ? { waiting: 'It runs', status: { phase: 'Running' } } : { status: { phase: 'Done' } }
      },
    }),
    {
      apply: [widget('c')],
      steps: {
        async 'two more ask for it'({ client }) {
          for (const name of ['b', 'a']) await client.create(Widget, widget(name))
        },
        ...Object.fromEntries(
          ['first', 'second', 'third'].map((nth) => [
            `the ${nth} ends`,
            async ({ client }) => client.delete(ConfigMap, (await running(client))[0].metadata.name),
          ]),
        ),
      },
      invariants: { 'one runs at a time': async ({ client }) => (await running(client)).length <= 1 },
      ignore: ['ConfigMap', 'Widget'],
    },
  ),
}

const running = async (client) =>
  (await client.list(ConfigMap)).filter(({ metadata }) => metadata.ownerReferences)
