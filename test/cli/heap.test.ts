import { execFileSync } from 'node:child_process'
import { expect, test } from 'vitest'

const entry = new URL('../../dist/index.js', import.meta.url).href
const module = new URL('../../dist/base/heap.js', import.meta.url).href

/** The largest that the young space gets, in MiB, in a process that keeps many new objects alive for a while. */
function largestYoungSpace(setUp: string, ...nodeFlags: string[]) {
  const program = `
    import { setImmediate } from 'node:timers/promises'
    import { getHeapSpaceStatistics } from 'node:v8'
    import { keepHeapSmall } from ${JSON.stringify(module)}
    ${setUp}
    const kept = []
    let largest = 0
    for (let round = 0; round < 1000; round++) {
      kept[round % 100] = Array.from({ length: 3000 }, (_, index) => ({ index, list: [round] }))
      await setImmediate()
      largest = Math.max(largest, getHeapSpaceStatistics().find((each) => each.space_name === 'new_space').space_size)
    }
    process.stdout.write(String(largest / 2 ** 20))`
  return Number(execFileSync(process.execPath, [...nodeFlags, '--input-type=module', '--eval', program]))
}

test('the young space stays small, unless the user has sized it', () => {
  const limited = largestYoungSpace('keepHeapSmall()')
  expect(limited).toBeLessThanOrEqual(16)
  expect(largestYoungSpace('')).toBeGreaterThan(limited)
  expect(largestYoungSpace('keepHeapSmall()', '--max-semi-space-size=16')).toBeGreaterThan(limited)
})

test('a program that makes a manager gets the same', () => {
  const makeManager = `
    const { createManager, defineController, defineKind } = await import(${JSON.stringify(entry)})
    const Thing = defineKind({ group: 'example.com', version: 'v1', kind: 'Thing' })
    try {
      createManager({ controllers: [defineController(Thing, { reconcile() {} })], kubeconfig: 'absent' })
    } catch {}`
  expect(largestYoungSpace(makeManager)).toBeLessThanOrEqual(16)
})
