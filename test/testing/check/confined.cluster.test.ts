import { defineController } from 'evenkeel'
import { checkConvergence } from 'evenkeel/testing'
import { once } from 'node:events'
import { createServer, connect } from 'node:net'
import { expect, inject, onTestFinished, test } from 'vitest'
import { Widget } from '../../support/widget.js'

/** The name is not one of loopback's, and leads there all the same, so that no test leaves this machine. */
async function checkCalling(host, options?) {
  let connections = 0
  const server = createServer((socket) => (connections++, socket.end())).listen(0, '127.0.0.1')
  onTestFinished(() => void server.close())
  await once(server, 'listening')
  const lookup = (_, { all }, found) =>
    found(null, ...(all ? [[{ address: '127.0.0.1', family: 4 }]] : ['127.0.0.1', 4]))
  const reconcile = () =>
    once(connect({ host, port: server.address().port, lookup }).resume(), 'close').then(
      () => {},
      () => {},
    )
  const result = await checkConvergence({
    kubeconfig: inject('kubeconfig'),
    controllers: () => defineController(Widget, { reconcile }),
    apply: ['test/testing/check/fixtures/widget.yaml'],
    replay: 'undisturbed',
    quiet: '200ms',
    ...options,
  }).catch((error) => error)
  return { result, connections }
}

test('a call to the outside is refused and named, although the controller catches its error', async () => {
  const { result, connections } = await checkCalling('storage.invalid')
  expect(result).toMatchObject({
    name: 'UsageError',
    message: expect.stringMatching(/storage.invalid:\d+.*Widget w/),
  })
  expect(connections).toBe(0)
})

test.for([
  ['127.0.0.1', {}],
  ['storage.invalid', { allowOutside: true }],
])('a call to %s is made with %o', async ([host, options]) => {
  const { result, connections } = await checkCalling(host, options)
  expect(result.undisturbed).toEqual(['Widget w: Ready'])
  expect(connections).toBeGreaterThan(0)
})
