import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { S3 } from '@aws-sdk/client-s3'
import { TransientError } from 'evenkeel'
import { expect, onTestFinished, test, vi } from 'vitest'
import { classify } from '../../src/failure/classify.js'

/** With the code 0, it closes the connection. */
async function serve(code: number, headers = {}, body = '') {
  const server = createServer((request, response) =>
    code ? response.writeHead(code, headers).end(body) : request.socket.destroy(),
  )
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  return `127.0.0.1:${(server.address() as AddressInfo).port}`
}

test.for([
  [429, '7', { class: 'Transient', retryAfterMs: 7000 }],
  [429, 'soon', { class: 'Transient', retryAfterMs: undefined }],
  [503, '2', { class: 'Transient', retryAfterMs: 2000 }],
  [500, '3', { class: 'Retriable', retryAfterMs: 3000 }],
  [500, '99999999999999', { class: 'Retriable', retryAfterMs: 3_600_000 }],
  [429, 'Fri, 31 Dec 9999 23:59:59 GMT', { class: 'Transient', retryAfterMs: 3_600_000 }],
  [507, '', { class: 'Capacity' }],
  [404, '', { class: 'Retriable' }],
] as const)('a Response with %i and Retry-After "%s"', async ([code, header, expected]) => {
  const host = await serve(code, { 'retry-after': header })
  const response = await fetch(`http://${host}/secret-path?key=secret`)
  expect(classify(response)).toMatchObject({ ...expected, message: `${host} responded with ${code}` })
  expect(classify(new Error('Refused', { cause: response }))).toMatchObject(expected)
  expect(classify(Object.assign(new Error('Refused'), { response }))).toMatchObject(expected)
})

test.for([
  [503, 'SlowDown', { class: 'Transient', isThrottled: true, retryAfterMs: 4000 }],
  [400, 'RequestLimitExceeded', { class: 'Transient', isThrottled: true }],
  [400, 'TooManyBuckets', { class: 'Capacity' }],
  [400, 'VpcLimitExceeded', { class: 'Capacity' }],
  [403, 'AccessDenied', { class: 'Retriable' }],
] as const)("the AWS SDK's %i %s", async ([code, name, expected]) => {
  const host = await serve(
    code,
    { 'retry-after': '4' },
    `<Error><Code>${name}</Code><Message>No</Message></Error>`,
  )
  const credentials = { accessKeyId: 'a', secretAccessKey: 'b' }
  const s3 = new S3({ endpoint: `http://${host}`, credentials, region: 'here', maxAttempts: 1 })
  const error = await s3.listBuckets().catch((thrown: unknown) => thrown)
  expect(classify(error)).toMatchObject({ ...expected, message: `${name} (${code}): No` })
})

test.for([
  'Tue, 01 Jan 2030 00:00:09 GMT',
  'Tuesday, 01-Jan-30 00:00:09 GMT',
  'Tue Jan  1 00:00:09 2030',
  '9',
  '9s',
])('retryAfter takes "%s"', (retryAfter) => {
  vi.setSystemTime(Date.UTC(2030, 0))
  onTestFinished(() => void vi.useRealTimers())
  expect(new TransientError('', { retryAfter }).retryAfterMs).toBe(9000)
})

test('a failed fetch gives its host and cause, and no credential', async () => {
  const host = await serve(0)
  const messageOf = async (...args: Parameters<typeof fetch>) =>
    classify(await fetch(...args).catch((error: unknown) => error)).message
  expect(await messageOf(`http://${host}/?token=sesame`)).toBe(`fetch from ${host} failed: other side closed`)
  expect(await messageOf(`http://me:sesame@${host}/?a=1&api_key=sesame`)).toContain(
    `http://(hidden)@${host}/?a=1&api_key=(hidden)`,
  )
  const headers = { authorization: 'Bearer sesame123\0' }
  expect(await messageOf(`http://${host}`, { headers })).not.toContain('sesame')
  expect(classify(new Error('Basic authentication is off.')).message).toBe('Basic authentication is off.')
})
