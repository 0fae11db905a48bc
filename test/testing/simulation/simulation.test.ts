import { execSync, spawn } from 'node:child_process'
import { randomBytes, randomInt, randomUUID } from 'node:crypto'
import { createReadStream, stat } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { get } from 'node:http'
import { connect, createServer } from 'node:net'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { beforeEach, expect, test } from 'vitest'
import {
  allowSimulations,
  AwaitsIo,
  CannotSimulate,
  Simulation,
} from '../../../src/testing/simulation/simulation.js'

const startTime = Date.UTC(2040, 1, 29)
const hour = 3_600_000
const simulate = (main, options?) =>
  new Simulation({ seed: 'a', startTime, waitsForIoMs: 0, ...options }).run(async () => main())
const realGlobals = () => [Date, Date.now, setTimeout, clearTimeout, Math.random, fetch, randomUUID]
const originals = realGlobals()

let release
beforeEach(() => {
  release = allowSimulations()
  return () => release()
})

test('timers fire in the order of their times, and every clock moves with them', async () => {
  const seen = await simulate(async () => {
    const seen = []
    const note = (what) =>
      seen.push([what, Date.now() - startTime, +new Date() - startTime, performance.now()])
    setTimeout(note, 2 * hour, 'timeout')
    clearTimeout(setTimeout(note, 1, 'cleared'))
    const interval = setInterval(
      () => (note('interval'), seen.length > 2 && clearInterval(interval)),
      1.5 * hour,
    )
    AbortSignal.timeout(hour).addEventListener('abort', () => note('signal'))
    await sleep(10 * hour)
    note('sleep')
    return seen
  })
  const expected = { 1: 'signal', 1.5: 'interval', 2: 'timeout', 3: 'interval', 10: 'sleep' }
  expect(seen).toEqual(
    Object.entries(expected)
      .map(([hours, what]) => [what, ...Array(3).fill(Number(hours) * hour)])
      .sort((a, b) => a[1] - b[1]),
  )
})

test('each source of random values follows the seed', async () => {
  const draw = () => [
    Math.random(),
    randomUUID(),
    crypto.randomUUID(),
    randomBytes(8).toString('hex'),
    randomInt(2 ** 40),
    crypto.getRandomValues(new Uint32Array(2)).join(),
  ]
  const [first, again, other] = [
    await simulate(draw),
    await simulate(draw),
    await simulate(draw, { seed: 'b' }),
  ]
  expect(again).toEqual(first)
  expect(other.filter((value) => first.includes(value))).toEqual([])
})

test('two simulations and the code around them each keep their own time', async () => {
  const waiting = (hours) => async () => {
    await readFile(import.meta.filename)
    await sleep(hours * hour)
    return Date.now() - startTime
  }
  const both = Promise.all([1, 5].map((hours) => simulate(waiting(hours), { waitsForIoMs: 60_000 })))
  await sleep(1)
  expect(Date.now()).toBeLessThan(startTime)
  expect(await both).toEqual([hour, 5 * hour])
})

test.for([
  ['a promise', () => readFile(import.meta.filename)],
  ['a callback', () => new Promise((resolve) => stat(import.meta.filename, resolve))],
  ['a stream', () => text(createReadStream(import.meta.filename))],
])('no timer overtakes a file that is read with %s', async ([, read]) => {
  const racing = () => Promise.race([read().then(() => 'read'), sleep(5000, 'timed out')])
  await expect(simulate(racing)).rejects.toThrow(AwaitsIo)
  expect(await simulate(racing, { waitsForIoMs: 60_000 })).toBe('read')
})

test.for([
  ['50', 50],
  [NaN, 1],
  [-3, 1],
  [2 ** 31, 1],
])('a delay of %o takes %i ms', async ([given, ms]) => {
  const waiting = () => new Promise((resolve) => setTimeout(() => resolve(performance.now()), given))
  expect(await simulate(waiting)).toBe(ms)
})

test("a date's constructor is Date", async () => {
  expect(await simulate(() => new Date().constructor === Date)).toBe(true)
})

test('real I/O is noticed where it is not waited for', async () => {
  await expect(simulate(() => readFile(import.meta.filename))).rejects.toThrow(AwaitsIo)
})

test.for([
  ['calls fetch', () => fetch('http://127.0.0.1:1')],
  ['sends an HTTP request', () => get('http://127.0.0.1:1')],
  ['opens a socket', () => connect(1, '127.0.0.1')],
  ['listens on a socket', () => createServer().listen(0, '127.0.0.1')],
  ['starts a program', () => spawn('true')],
  ['starts a program', () => execSync('true')],
])('it ends when the code %s, even if the code catches the error', async ([what, act]) => {
  const catching = async () => {
    await (async () => act())().catch(() => {})
    await sleep(1)
  }
  await expect(simulate(catching)).rejects.toEqual(new CannotSimulate(`the code under test ${what}`))
})

test('the globals are put back when the last user has ended', () => {
  const second = allowSimulations()
  release()
  expect(Date.now).not.toBe(originals[1])
  second()
  release = () => {}
  for (const [at, global] of realGlobals().entries()) expect(global).toBe(originals[at])
})
