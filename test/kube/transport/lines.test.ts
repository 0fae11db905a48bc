import fc from 'fast-check'
import { expect, test, vi } from 'vitest'
import { Lines } from '../../../src/kube/transport/lines.js'

async function readAll(lines: Lines, read: string[] = []) {
  for await (const line of lines) read.push(line)
  return read
}

test('lines come whole and in order, wherever the chunks are cut', async () => {
  const text = fc.array(fc.constantFrom('a', 'é', '🚢', '\n', 'x'.repeat(40_000)), { maxLength: 30 })
  const cuts = fc.array(fc.oneof(fc.nat(5), fc.nat(100_000)))
  await fc.assert(
    fc.asyncProperty(text, cuts, async (parts, sizes) => {
      const lines = new Lines(() => {})
      const read = readAll(lines)
      let rest = Buffer.from(`${parts.join('')}\n`)
      for (const size of [...sizes, rest.length]) {
        const wait = lines.write(rest.subarray(0, size))
        if (wait) await wait
        rest = rest.subarray(size)
      }
      lines.end()
      expect(await read).toEqual(parts.join('').split('\n').filter(Boolean))
    }),
    { seed: 1 },
  )
})

test('the writer waits until a slow reader has caught up', async () => {
  const [lines, resumed] = [new Lines(() => {}), vi.fn()]
  const wait = lines.write(Buffer.from(`${'x'.repeat(70_000)}\nlast\n`))?.then(resumed)
  await lines.next()
  await lines.next()
  expect(resumed).not.toHaveBeenCalled()
  void lines.next()
  await wait
  expect(resumed).toHaveBeenCalled()
})

test('whole lines come before a failure, and half a line never does', async () => {
  const [lines, read] = [new Lines(() => {}), []]
  void lines.write(Buffer.from('one\ntw'))
  lines.end({ error: new Error('cut') })
  await expect(readAll(lines, read)).rejects.toThrow('cut')
  expect(read).toEqual(['one'])
})
