import { ApiError, withConflictRetry } from 'evenkeel'
import { ManualClock } from 'evenkeel/observe'
import { expect, test, vi } from 'vitest'

const conflict = new ApiError({ code: 409, reason: 'Conflict', message: 'the object has been modified' })
const always = (error: Error) => vi.fn<(attempt: number) => Promise<never>>().mockRejectedValue(error)

test('it tries four times with doubling waits, logs each retry, warns once and rethrows', async () => {
  const [clock, write, log] = [new ManualClock(), always(conflict), { info: vi.fn(), warn: vi.fn() }]
  const outcome = withConflictRetry(write, { clock, log, random: () => 1 }).catch((error) => error)
  await clock.advance(1399)
  expect(write).toHaveBeenCalledTimes(3)
  await clock.advance(1)
  expect(await outcome).toBe(conflict)
  expect(write.mock.calls).toEqual([[0], [1], [2], [3]])
  expect(log.info.mock.calls.map(([{ waitMs, reason, code }]) => [waitMs, reason, code])).toEqual(
    [200, 400, 800].map((ms) => [ms, 'Conflict', 409]),
  )
  expect(log.warn.mock.calls).toMatchObject([
    [{ tries: 4, reason: 'Conflict', code: 409 }, expect.any(String)],
  ])
})

test('it returns the first success', async () => {
  expect(
    await withConflictRetry((attempt) => (attempt < 2 ? Promise.reject(conflict) : attempt), { baseMs: 0 }),
  ).toBe(2)
})

test.each([
  ['no retries', conflict, 0],
  [
    'a dispute between field managers',
    new ApiError({ code: 409, details: { causes: [{ reason: 'FieldManagerConflict' }] } }),
    3,
  ],
  ['a name that is taken', new ApiError({ code: 409, reason: 'AlreadyExists' }), 3],
  ['an outage', new ApiError({ code: 503 }), 3],
])('%s means one call', async (_, error, retries) => {
  const write = always(error)
  await expect(withConflictRetry(write, { retries, baseMs: 0 })).rejects.toBe(error)
  expect(write).toHaveBeenCalledTimes(1)
})

test('a signal ends a wait', async () => {
  const [clock, write, stop] = [new ManualClock(), always(conflict), new AbortController()]
  const outcome = withConflictRetry(write, { clock, signal: stop.signal }).catch((error) => error)
  await clock.advance(0)
  stop.abort('stopped')
  expect(await outcome).toBe('stopped')
  expect([write.mock.calls.length, clock.pending()]).toEqual([1, []])
})

test.each([{ retries: -1 }, { retries: 1.5 }, { baseMs: NaN }])(
  '%o is refused before any write',
  async (options) => {
    await expect(withConflictRetry(always(conflict), options)).rejects.toThrow('0 or more')
  },
)
