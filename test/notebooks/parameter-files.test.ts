import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { parametersJson } from '../../src/notebooks/commands/parameters.js'

const folder = mkdtempSync(join(tmpdir(), 'evenkeel-parameters-'))
afterAll(() => rmSync(folder, { recursive: true }))

function read(name: string, content: string | Buffer) {
  writeFileSync(join(folder, name), content)
  return parametersJson([join(folder, name)], [])
}

const yaml = 'port: Évora\ndepths:\n  - 2\n  - 2.0\nlow: 1e-07\n'
const json = '{\n\t"port": "\\u00c9vora",\n\t"depths": [2, 2.0],\n\t"low": 1e-07\n}\n'

test.each([
  ['as it is', (text) => text],
  ['with a BOM and CRLF', (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`],
  ['with CR', (text) => text.replaceAll('\n', '\r')],
  ['as UTF-16', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le')],
])('a file that is saved %s gives the same values', (_, saved) => {
  for (const values of [read('a.yaml', saved(yaml)), read('a.json', saved(json))])
    expect(values).toBe('{"port":"Évora","depths":[2,2.0],"low":1e-7}')
})

test("the numbers that Python's JSON adds are numbers, unless they are quoted", () => {
  const values = '{"a":NaN,"b":[Infinity,-Infinity],"c":"NaN"}'
  expect(read('a.JSON', values)).toBe(values)
  expect(read('a.yaml', 'name: Infinity')).toBe('{"name":"Infinity"}')
})

test('a comment in JSON is refused, and does not become part of a key', () => {
  expect(() => read('a.json', '{"tide": {\n  // in metres\n  "low": 1\n}}')).toThrow(/a\.json[^]*line 2/)
})
