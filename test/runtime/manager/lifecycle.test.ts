import { expect, test } from 'vitest'
import { createLogger, ManualClock } from '../../../src/observe/index.js'
import { Lifecycle } from '../../../src/runtime/manager/lifecycle.js'
import { server, type Runnable } from '../../../src/runtime/manager/runnables.js'

const never = () => new Promise<void>(() => {})

function lifecycleOf(parts: Record<string, Partial<Runnable>>, running = 0) {
  const clock = new ManualClock()
  const log = createLogger({ level: 'silent' })
  const lifecycle = new Lifecycle({ clock, log, shutdownTimeoutMs: 25_000, running: () => running })
  const steps: string[] = []
  for (const [name, part] of Object.entries(parts)) {
    lifecycle.add({
      drain: part.drain,
      start: () => (steps.push(`start ${name}`), part.start?.()),
      stop: ({ isClean }) => void steps.push(`${isClean ? 'stop' : 'halt'} ${name}`),
    })
  }
  return { clock, lifecycle, steps }
}

test('the parts start in order, and stop in the reverse order once all have drained', async () => {
  let finish = () => {}
  const { lifecycle, steps, clock } = lifecycleOf({
    a: { drain: () => new Promise((end) => (finish = end)) },
    b: {},
  })
  await lifecycle.start()
  const stopping = lifecycle.stop()
  await clock.advance('24s')
  expect([steps, lifecycle.draining.aborted, lifecycle.halted.aborted]).toEqual([
    ['start a', 'start b'],
    true,
    false,
  ])
  finish()
  await stopping
  expect([steps.slice(2), clock.pending()]).toEqual([['stop b', 'stop a'], []])
})

test('a shutdown that times out with a reconcile running is not clean', async () => {
  const { lifecycle, steps, clock } = lifecycleOf({ a: { drain: never } }, 1)
  await lifecycle.start()
  await Promise.all([lifecycle.stop(), clock.advance('25s')])
  expect([steps, lifecycle.cutOff.aborted]).toEqual([['start a', 'halt a'], true])
})

test('a part that fails to start stops all of them, and no later one starts', async () => {
  const { lifecycle, steps } = lifecycleOf({ a: { start: () => Promise.reject(new Error('no')) }, b: {} })
  await expect(lifecycle.start()).rejects.toThrow('no')
  await expect(lifecycle.stopped).rejects.toThrow('no')
  expect(steps).toEqual(['start a', 'halt b', 'halt a'])
})

test('a stop ends a start that would never end, and no later part starts', async () => {
  const { lifecycle, steps } = lifecycleOf({ a: { start: never }, b: {} })
  await Promise.all([lifecycle.start(), lifecycle.stop()])
  expect(steps).toEqual(['start a', 'stop b', 'stop a'])
})

test('a server that is stopped while it starts is closed once', async () => {
  let listening
  let closed = 0
  const runnable = server(() => new Promise((resolve) => (listening = resolve)))
  const steps = [runnable.start(), runnable.stop!({ isClean: true }), runnable.stop!({ isClean: true })]
  listening({ close: async () => closed++ })
  await Promise.all(steps)
  expect(closed).toBe(1)
})
