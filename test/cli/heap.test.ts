import { execFileSync } from 'node:child_process'
import { expect, test } from 'vitest'
import { scratch } from '../kube/support.js'

const entry = new URL('../../dist/index.js', import.meta.url).href
const module = new URL('../../dist/base/heap.js', import.meta.url).href

/** The capacity that the young space grows to, in MiB, in a process that keeps many new objects alive for a while. */
function youngSpace(setUp: string, ...nodeFlags: string[]) {
  const program = `
    import { setImmediate } from 'node:timers/promises'
    import { getHeapSpaceStatistics } from 'node:v8'
    import { keepHeapSmall } from ${JSON.stringify(module)}
    ${setUp}
    const kept = []
    let capacity = Infinity
    for (let round = 0; round < 1000; round++) {
      kept[round % 100] = Array.from({ length: 3000 }, (_, index) => ({ index, list: [round] }))
      await setImmediate()
      const young = getHeapSpaceStatistics().find((each) => each.space_name === 'new_space')
      // V8 goes beyond the capacity for a moment during a full collection, so this takes the least.
      if (round > 500) capacity = Math.min(capacity, young.space_used_size + young.space_available_size)
    }
    process.stdout.write(String(capacity / 2 ** 20))`
  return Number(execFileSync(process.execPath, [...nodeFlags, '--input-type=module', '--eval', program]))
}

test('the young space stays small, unless the user has sized it', () => {
  const limited = youngSpace('keepHeapSmall()')
  expect(limited).toBeLessThanOrEqual(8)
  expect(youngSpace('')).toBeGreaterThan(limited)
  expect(youngSpace('keepHeapSmall()', '--max-semi-space-size=16')).toBeGreaterThan(limited)
})

test('a manager leaves the heap, the observers and the listeners of its process as they were', () => {
  const program = `
    import { syncBuiltinESMExports } from 'node:module'
    import { PerformanceObserver } from 'node:perf_hooks'
    import v8 from 'node:v8'
    const changes = []
    v8.setFlagsFromString = (flag) => changes.push(flag)
    PerformanceObserver.prototype.observe = () => changes.push('observer')
    syncBuiltinESMExports()
    process.on('newListener', (event) => changes.push(event))
    const { createManager, defineController, defineKind } = await import(${JSON.stringify(entry)})
    const Thing = defineKind({ group: 'example.com', version: 'v1', kind: 'Thing' })
    const manager = createManager({ controllers: [defineController(Thing, { reconcile() {} })], leaderElection: true })
    await manager.stop()
    console.log(JSON.stringify(changes))`
  const cluster = { name: 'c', cluster: { server: 'https://127.0.0.1:1' } }
  const context = { name: 'c', context: { cluster: 'c' } }
  const config = JSON.stringify({ 'current-context': 'c', clusters: [cluster], contexts: [context] })
  const env = { ...process.env, KUBECONFIG: scratch().write('config', config) }
  const output = execFileSync(process.execPath, ['--input-type=module', '--eval', program], { env })
  expect(JSON.parse(String(output))).toEqual([])
})
