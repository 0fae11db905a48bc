import { defineController, type Context, type ControllerOptions, type ObjectOf } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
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
