import { defineController } from 'evenkeel'
import { checkConvergence } from 'evenkeel/testing'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { expect, inject, onTestFinished, test } from 'vitest'
import { Widget } from '../../support/widget.js'

const check = (reconcile, options?) =>
  checkConvergence({
    kubeconfig: inject('kubeconfig'),
    controllers: () => defineController(Widget, { reconcile }),
    apply: ['test/testing/check/fixtures/widget.yaml'],
    faults: ['restart'],
    ...options,
  })

test('a controller that calls a service is checked on the real server, and the report says why', async () => {
  const service = createServer((_, response) => response.end('an id'))
  await once(service.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void service.close())
  const url = `http://127.0.0.1:${service.address().port}`
  expect(await check(async () => ({ status: { id: await (await fetch(url)).text() } }))).toMatchObject({
    server: 'real',
    passed: ['restart:0'],
    notes: [expect.stringContaining('calls fetch')],
  })
})

test('the real server decides if it ends the undisturbed run in another way', async () => {
  // Only a simulation has come that far.
  const reconcile = () => ({ status: { phase: new Date().getFullYear() > 2900 ? 'simulated' : 'real' } })
  expect(await check(reconcile, { startTime: '2950-01-01T00:00:00Z' })).toMatchObject({
    server: 'real',
    notes: [expect.stringMatching(/another way.*status.phase/)],
  })
})
