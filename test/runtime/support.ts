import { defineController, type Context, type ControllerOptions, type ObjectOf } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { faults } from 'evenkeel/testing'
import { expect } from 'vitest'
import { startScene } from '../support/scene.js'
import { Widget } from '../support/widget.js'

export { metric } from '../support/scene.js'
export { Widget }
export type Widget = ObjectOf<typeof Widget>

export const finalizerName = 'test.evenkeel.dev/cleanup'
export const emptyFinalizer = { name: finalizerName, cleanup() {} }

/** The usual work: a ConfigMap and a status that both hold the text. */
export async function publish({ metadata: { name }, spec: { text } }: Widget, ctx: Context<Widget>) {
  await ctx.apply(ConfigMap, { metadata: { name }, data: { text } })
  return { status: { text } }
}

/** A scene with shorthands for Widgets. `seen` has the object that each reconcile was given. */
export async function widgetScene(options?: Parameters<typeof startScene>[0]) {
  const scene = await startScene(options)
  const seen: Widget[] = []
  const define = ({ reconcile = publish, ...rest }: Partial<ControllerOptions<Widget>> = {}) =>
    defineController(Widget, {
      owns: [ConfigMap],
      conflictRetry: { baseMs: 0 },
      ...rest,
      reconcile(widget, ctx) {
        seen.push(structuredClone(widget))
        return reconcile(widget, ctx)
      },
    })
  return {
    ...scene,
    seen,
    define,
    run: (options?: Partial<ControllerOptions<Widget>>, manager?: Parameters<typeof scene.start>[1]) =>
      scene.start(define(options), manager),
    add: (name = 'a', spec = {}, metadata = {}) =>
      scene.client.create(Widget, { metadata: { name, ...metadata }, spec }),
    edit: (text: string, name = 'a') => scene.client.patch(Widget, name, { spec: { text } }),
    label: (labels: Record<string, string | null>, name = 'a') =>
      scene.client.patch(Widget, name, { metadata: { labels } }),
    get: async (name = 'a') => (await scene.client.get(Widget, name))!,
    is: (wanted: string, name = 'a') => scene.until(Widget, name, wanted),
    untilRetryCount: (count: number, name = 'a') =>
      expect.poll(async () => (await scene.client.get(Widget, name))?.status?.retryCount).toBe(count),
    /** Waits until a retry is planned, and returns the milliseconds left. */
    async nextRetry() {
      await expect.poll(() => scene.clock.pending('retry').length).toBeGreaterThan(0)
      return scene.clock.pending('retry')[0]!
    },
  }
}

/** Holds code at a point until the test opens it. */
export function gate() {
  let open = () => {}
  let arrive = () => {}
  const opened = new Promise<void>((resolve) => (open = resolve))
  const reached = new Promise<void>((resolve) => (arrive = resolve))
  return { open, reached, pass: () => (arrive(), opened) }
}

export const range = (count: number) =>
  Array.from({ length: count }, (_, index) => `w${String(index).padStart(3, '0')}`)

type WidgetScene = Awaited<ReturnType<typeof widgetScene>>

/**
 * Crashes a manager just after each of the writes that `disturb` causes, in a scene of its own for each, and starts
 * another. It ends with a run in which nothing crashes, and resolves to the number of crashes.
 */
export async function crashAfterEachWrite(steps: {
  options: (t: WidgetScene) => Partial<ControllerOptions<Widget>>
  prepare: (t: WidgetScene) => Promise<unknown>
  disturb: (t: WidgetScene) => Promise<unknown>
  /** Waits for the end, and checks it. It gets the result of `prepare`. */
  verify: (t: WidgetScene, prepared) => Promise<unknown>
}) {
  for (let skip = 0; ; skip++) {
    const t = await widgetScene()
    t.skipRetryWaits()
    const manager = await t.run(steps.options(t))
    const prepared = await steps.prepare(t)
    await t.quiet()
    let restarted: Promise<unknown> | undefined
    const crash = faults.after(() => void (restarted = manager.abort().then(() => t.run(steps.options(t)))))
    const isWrite = ({ verb, resource }) =>
      !['get', 'list', 'watch'].includes(verb) && !['events', 'selfsubjectaccessreviews'].includes(resource)
    const rule = t.proxy.inject(isWrite, crash, { skip, times: 1 })
    await steps.disturb(t)
    await steps.verify(t, prepared)
    await t.quiet()
    await restarted
    await t.stop()
    if (rule.hits === 0) return skip
  }
}

/** An object as a backup holds it, and as a restore creates it again. */
export const fromBackup = ({ metadata: { name, labels, annotations }, ...content }, more = {}) => ({
  ...content,
  status: undefined,
  metadata: { name, labels, annotations, ...more },
})
