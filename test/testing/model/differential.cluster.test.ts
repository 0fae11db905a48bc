import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { catalogueOf } from '../../../scripts/built-in/catalogue.js'
import { findClusterConfig } from '../../../src/kube/auth/kubeconfig.js'
import { connect } from '../../../src/kube/real-world.js'
import * as catalogue from '../../../src/testing/model/objects/catalogue.js'
import { startBareServer } from './differential/bare-server.js'
import { compareFields } from './differential/every-field.js'
import { compareSequence, prepare, requestsInSequence, type Result } from './differential/sequence.js'

let real: Awaited<ReturnType<typeof startBareServer>>
beforeAll(async () => void (real = await startBareServer()))
afterAll(() => real.stop())

test("the model's catalogue is that of the real server, as scripts/built-in-kinds.js writes it", async () => {
  expect(await catalogueOf(real.kubeconfig)).toEqual({ ...catalogue })
})

test('with each field set, the model stores the same object, refuses it too, or says that it does not know', async () => {
  const { world, server } = connect(findClusterConfig({ kubeconfig: real.kubeconfig }))
  onTestFinished(server.close)
  const results = await compareFields(world.send, await prepare(world.send))
  const known = results.filter(({ model }) => model !== 501)
  const taken = known.filter(({ real }) => real < 300)
  const refused = known.filter(({ real, isValidated }) => real >= 300 && isValidated)
  expect(taken.flatMap(({ difference }) => difference ?? [])).toEqual([])
  expect(refused.filter(({ real, model }) => real !== model)).toEqual([])
  expect(taken.length).toBeGreaterThan(500)
  expect(refused.length).toBeGreaterThan(300)
})

const requests = 10_000
const seed = process.env.DIFFERENTIAL_SEED ?? 'ci'

test(`${requests} generated requests get the same answers and events from the model and the real server`, async () => {
  const { world, server } = connect(findClusterConfig({ kubeconfig: real.kubeconfig }))
  onTestFinished(server.close)
  const model = await prepare(world.send)
  const seeds = Array.from({ length: requests / requestsInSequence }, (_, index) => `${seed}/${index}`)
  const results: Result[] = []
  const work = async () => {
    for (let next; (next = seeds.shift());) results.push(await compareSequence(world.send, model, next))
  }
  await Promise.all([work(), work(), work(), work()])

  expect(results.flatMap(({ difference }) => difference ?? [])).toEqual([])
  // Sequences that only ever fail, or never do, would prove little.
  const outcomes = results.flatMap((result) => result.outcomes)
  const count = (pattern: RegExp) => outcomes.filter((outcome) => pattern.test(outcome)).length
  expect(count(/ 20\d$/)).toBeGreaterThan(requests / 2)
  for (const verb of [
    'GET',
    'POST',
    'PUT',
    'DELETE',
    'apply-patch',
    'merge-patch',
    'strategic-merge-patch',
    'json-patch',
  ])
    expect(count(new RegExp(` ${verb} 20`)), verb).toBeGreaterThan(20)
  for (const code of [400, 404, 409, 422, 500])
    expect(count(new RegExp(` ${code}$`)), `${code}`).toBeGreaterThan(0)
  expect(results.reduce((sum, { events }) => sum + events, 0)).toBeGreaterThan(requests / 4)
}, 900_000)
