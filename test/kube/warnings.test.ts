import { ConfigMap } from 'evenkeel/kinds'
import { createLogger } from 'evenkeel/observe'
import { expect, test } from 'vitest'
import { Warnings } from '../../src/observe/warnings.js'
import { scriptedServer } from './support.js'

function recorder() {
  const messages: string[] = []
  return { messages, log: createLogger({ write: (line) => messages.push(JSON.parse(line).msg) }) }
}

async function clientAnswered(code: number, headers = {}) {
  const { messages, log } = recorder()
  const server = await scriptedServer((_, response) =>
    response.writeHead(code, headers).end('{"metadata":{}}'),
  )
  return { messages, client: server.connect({}, {}, { log }) }
}

test.each([200, 403])('each distinct Warning header of a %i is logged once', async (code) => {
  const warning = ['299 - "unknown field \\"a\\", or so"', '299 - "two", 299 proxy:80 "three"', 'unquoted']
  const { client, messages } = await clientAnswered(code, { warning })
  for (const name of ['a', 'b']) await client.get(ConfigMap, name).catch(() => {})
  expect(messages).toEqual(
    ['unknown field "a", or so', 'two', 'three', 'unquoted'].map((text) => `The API server warns: ${text}`),
  )
})

test('an unknown option is refused by each method', async () => {
  const { client } = await clientAnswered(200)
  const [object, options] = [{ metadata: { name: 'a' } }, { dryrun: true, timeout: '9s' }]
  const calls = {
    get: [ConfigMap, 'a'],
    list: [ConfigMap],
    watch: [ConfigMap],
    create: [ConfigMap, object],
    update: [ConfigMap, object],
    patch: [ConfigMap, 'a', {}],
    apply: [ConfigMap, object],
    delete: [ConfigMap, 'a'],
    logs: ['a'],
    followLogs: ['a'],
  }
  for (const [method, args] of Object.entries(calls)) {
    await expect(async () => client[method](...args, options)).rejects.toMatchObject({
      name: 'UsageError',
      message: expect.stringContaining(`client.${method}: there is no option "dryrun"`),
    })
  }
})

test('a flood of distinct warnings is forgotten, and one that keeps coming is not', () => {
  const { messages, log } = recorder()
  const warnings = new Warnings(log)
  for (let count = 0; count <= 1000; count++)
    for (const text of ['steady', `#${count}`]) warnings.warn({}, text)
  warnings.warn({}, '#0')
  expect(messages.filter((text) => ['steady', '#0'].includes(text))).toEqual(['steady', '#0', '#0'])
})
