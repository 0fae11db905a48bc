// Sends one generated sequence to the real server and to the model, and compares each answer and each watch event.
import { randomUUID } from 'node:crypto'
import { once, EventEmitter } from 'node:events'
import { StringDecoder } from 'node:string_decoder'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Send } from '../../../../src/kube/send.js'
import { systemClock } from '../../../../src/observe/clock.js'
import { ApiServer } from '../../../../src/testing/model/api-server.js'
import { servedTypes } from '../../../../src/testing/model/served.js'
import { seededRandom } from '../../../../src/testing/random.js'
import { builtInSamples } from './built-in-samples.js'
import { Comparable, firstDifference } from './comparable.js'
import { crds, customSamples } from './custom-samples.js'
import { Dice } from './dice.js'
import { otherSamples } from './other-samples.js'
import { Requests, type Step } from './requests.js'

export const requestsInSequence = 25

const samples = [...builtInSamples, ...customSamples, ...otherSamples].flatMap((sample) =>
  Array.from({ length: 4 * (sample.weight ?? 1) }, () => sample),
)
const sampleOf = (seed: string) => Dice.seeded(`${seed}/kind`).pick(...samples)
const timeoutMs = 120_000

export async function ask(send: Send, step: Step) {
  const warnings: string[] = []
  const { code, body } = await send({ ...step, timeoutMs, onWarning: (text) => warnings.push(text) })
  return {
    code,
    body: JSON.parse(body),
    warnings: warnings.filter((text) => text.startsWith('unknown field')).sort(),
  }
}

export async function createNamespace(send: Send, name: string): Promise<void> {
  await ask(send, { method: 'POST', path: '/api/v1/namespaces', body: { metadata: { name } } })
  const path = `/api/v1/namespaces/${name}/serviceaccounts`
  await ask(send, { method: 'POST', path, body: { metadata: { name: 'default' } } })
}

/** Gives the real server the samples' CRDs, and returns a model that has them too. */
export async function prepare(real: Send): Promise<ApiServer> {
  const model = new ApiServer({ clock: systemClock, random: Math.random, id: randomUUID })
  for (const body of crds)
    for (const send of [real, model.send])
      await ask(send, {
        method: 'POST',
        path: '/apis/apiextensions.k8s.io/v1/customresourcedefinitions',
        body,
      })
  for (const { spec } of crds)
    while (
      (await ask(real, { method: 'GET', path: `/apis/${spec.group}/v1/${spec.names.plural}` })).code !== 200
    )
      await sleep(50)
  return model
}

/** One server, as a sequence sees it. */
class Side {
  readonly comparable = new Comparable()
  readonly #events = []
  readonly #arrivals = new EventEmitter()
  readonly #stop = new AbortController()

  constructor(
    readonly send: Send,
    readonly requests: Requests,
    readonly scope: string,
  ) {}

  #isOurs = ({ metadata }): boolean => metadata.name.startsWith(this.scope) && metadata.name !== this.scope

  async start(): Promise<void> {
    await createNamespace(this.send, this.scope)
    const { body } = await ask(this.send, { method: 'GET', path: `${this.requests.collection()}?limit=1` })
    for (const selector of ['', 'team%3Dx']) {
      const [events, decoder] = [[], new StringDecoder()]
      let rest = ''
      const onChunk = (chunk: Buffer) => {
        const lines = (rest + decoder.write(chunk)).split('\n')
        rest = lines.pop()!
        events.push(
          ...lines
            .map((line) => JSON.parse(line))
            .filter(({ type, object }) => type === 'ERROR' || this.#isOurs(object)),
        )
        return void this.#arrivals.emit('event')
      }
      const path = `${this.requests.collection()}?watch=1&resourceVersion=${body.metadata.resourceVersion}&labelSelector=${selector}`
      this.send({ method: 'GET', path, timeoutMs, signal: this.#stop.signal, onChunk }).catch(() => {})
      this.#events.push(events)
    }
  }

  async take(step: Step) {
    const answer = await ask(this.send, step)
    const { code, body, warnings } = answer
    const isDryRun = JSON.stringify(step).includes('dryRun')
    if (body.items) body.items = body.items.filter(this.#isOurs)
    if (code < 300 && !isDryRun) this.requests.note(body)
    const name = /[^/?]+(?=\?|$)/.exec(step.path)![0]
    if (code === 404 || (code === 200 && step.method === 'DELETE' && !isDryRun && !body.metadata?.finalizers))
      this.requests.forget(name)
    return {
      ...answer,
      comparable: {
        answer: this.comparable.answer(code, body, isDryRun),
        warnings: code < 300 ? warnings : [],
      },
    }
  }

  /** The events of both watches, once they are as many as expected or have stopped coming. */
  async events(expected: unknown[][] = []): Promise<unknown[][]> {
    while (expected.some((events, index) => events.length > this.#events[index]!.length))
      if (!(await once(this.#arrivals, 'event', { signal: AbortSignal.timeout(60_000) }).catch(() => false)))
        break
    return this.#events.map((events) =>
      events.map(({ type, object }) => ({ type, object: this.comparable.object(object) })),
    )
  }

  stop(): void {
    this.#stop.abort()
  }
}

export interface Result {
  /** Such as `Deployment PATCH 200`, for each request that was sent. */
  outcomes: string[]
  events: number
  difference?: string
}

/** The same seed gives the same sequence. It ends at the first difference. */
export async function compareSequence(
  realSend: Send,
  base: ApiServer,
  seed: string,
  onAnswers?: (step: Step, real, model) => void,
): Promise<Result> {
  const sample = sampleOf(seed)
  const type = servedTypes(base.store).find(
    ({ apiVersion, kind }) => apiVersion === sample.apiVersion && kind === sample.kind,
  )!
  const scope = `s${randomUUID().slice(0, 8)}`
  let now = Date.now()
  const server = base.fork({
    clock: { ...systemClock, now: () => now },
    random: seededRandom(seed),
    id: randomUUID,
  })
  const [real, model] = [realSend, server.send].map(
    (send) => new Side(send, new Requests(seed, sample, type, scope), scope),
  ) as [Side, Side]
  const result: Result = { outcomes: [], events: 0 }
  try {
    await Promise.all([real.start(), model.start()])
    for (let index = 0; index < requestsInSequence; index++) {
      const step = real.requests.next()
      const started = Date.now()
      const fromReal = await real.take(step)
      // Entries are ordered by their time, so the model writes in the second in which the real server did.
      const isScale = fromReal.body.kind === 'Scale'
      const written = isScale
        ? (await ask(realSend, { method: 'GET', path: step.path.replace(/\/scale.*/, '') })).body
        : fromReal.body
      now = Math.max(
        started,
        ...(written.metadata?.managedFields ?? []).map(({ time }) => Date.parse(time) || 0),
      )
      const fromModel = await model.take(model.requests.next())
      onAnswers?.(step, fromReal, fromModel)
      result.outcomes.push(
        `${type.kind} ${step.contentType?.replace(/.*\/|\+.*/g, '') ?? step.method} ${fromReal.code}`,
      )
      const difference = firstDifference(fromReal.comparable, fromModel.comparable)
      if (!difference) continue
      const messages = [fromReal, fromModel].flatMap(({ body }, side) =>
        body.message ? `  ${side ? 'model' : 'real'} says: ${body.message}` : [],
      )
      return {
        ...result,
        difference: [
          `Seed ${seed}, ${type.kind}, request ${index}: ${difference}`,
          ...messages,
          `  ${JSON.stringify(step)}`,
        ].join('\n'),
      }
    }
    const expected = await model.events()
    const difference = firstDifference(await real.events(expected), expected)
    return {
      ...result,
      events: expected.flat().length,
      difference: difference && `Seed ${seed}, ${type.kind}, watch events: ${difference}`,
    }
  } finally {
    real.stop()
    model.stop()
  }
}
