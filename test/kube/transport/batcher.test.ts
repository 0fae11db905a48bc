import { setImmediate } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { Batcher } from '../../../src/kube/transport/batcher.js'
import { ManualClock } from '../../../src/observe/manual-clock.js'

function underWay(count: number) {
  const clock = new ManualClock()
  const batcher = new Batcher(clock)
  const handedOver: unknown[] = []
  const requests = Array.from({ length: count }, () => {
    const request = {}
    const record = (outcome: unknown) => handedOver.push(outcome)
    void batcher
      .join(new Promise((resolve, reject) => Object.assign(request, { resolve, reject })))
      .then(record, record)
    return request
  })
  async function respond(...indexes: number[]) {
    for (const index of indexes) {
      requests[index].resolve(index)
      await setImmediate()
    }
    return handedOver
  }
  return { clock, batcher, requests, respond }
}

test('with five requests under way, no response waits', async () => {
  expect(await underWay(5).respond(3)).toEqual([3])
})

test('with more, responses wait until half have come, and keep their order', async () => {
  const { respond } = underWay(10)
  expect(await respond(9, 0, 1, 2)).toEqual([])
  expect(await respond(3)).toEqual([9, 0, 1, 2, 3])
})

test('no response waits for more than 20 ms', async () => {
  const { respond, clock } = underWay(15)
  await respond(0)
  await clock.advance(19)
  expect(await respond(1)).toEqual([])
  await clock.advance(1)
  await setImmediate()
  expect(await respond()).toEqual([0, 1])
})

test("a watch's reader is woken with the next batch, and at once if there are few requests", async () => {
  const woken = []
  const { batcher, respond } = underWay(6)
  underWay(5).batcher.wake(() => woken.push('quiet'))
  batcher.wake(() => woken.push('busy'))
  await respond(0, 1)
  expect(woken).toEqual(['quiet'])
  await respond(2)
  expect(woken).toEqual(['quiet', 'busy'])
})

test('a failure is handed over at once, and no longer counts', async () => {
  const { respond, requests } = underWay(6)
  requests[0].reject('refused')
  await setImmediate()
  expect(await respond(1)).toEqual(['refused', 1])
})
