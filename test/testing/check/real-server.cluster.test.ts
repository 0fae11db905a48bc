import { defineController, defineKind } from 'evenkeel'
import { ConfigMap, CustomResourceDefinition } from 'evenkeel/kinds'
import { checkConvergence } from 'evenkeel/testing'
import { expect, inject, test } from 'vitest'
import { Widget } from '../../support/widget.js'

const check = (controller, options?) =>
  checkConvergence({
    server: 'real',
    kubeconfig: inject('kubeconfig'),
    controllers: () => defineController(Widget, controller),
    apply: ['test/testing/check/fixtures/widget.yaml'],
    quiet: '500ms',
    ...options,
  })

test('every run starts at the same time', async () => {
  const report = await check(
    {
      owns: [ConfigMap],
      reconcile: async (_, ctx) =>
        void (await ctx.apply(ConfigMap, { metadata: { name: 'w' }, data: { at: `${ctx.now()}` } })),
    },
    { replay: 'undisturbed' },
  )
  expect(report.varying).toEqual([])
})

test('a controller may install a CRD in each run, and remove it again', async () => {
  const group = 'plug-in.evenkeel.dev'
  const Plug = defineKind({ group, version: 'v1', kind: 'Plug' })
  const version = { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }
  const spec = { group, scope: 'Namespaced', names: { kind: 'Plug', plural: 'plugs' }, versions: [version] }
  const report = await check(
    {
      owns: [{ kind: CustomResourceDefinition, byLabel: true }],
      rules: [{ apiGroups: [group], resources: ['plugs'], verbs: ['*'] }],
      async reconcile(_, ctx) {
        await ctx.ready(
          await ctx.apply(CustomResourceDefinition, { metadata: { name: `plugs.${group}` }, spec }),
        )
        await ctx.apply(Plug, { metadata: { name: 'w' } })
      },
    },
    { replay: 'crash-after:0:plugs/w:1' },
  )
  expect([report.passed.length, report.undisturbed]).toEqual([1, ['Widget w: Ready']])
})
