import { CustomResourceDefinition, Namespace } from 'evenkeel/kinds'
import { ApiClient } from '../../../../src/kube/client.js'
import { Transport } from '../../../../src/kube/transport/transport.js'
import { ManualClock } from '../../../../src/observe/manual-clock.js'
import { crdOf } from '../../../../src/resource/crd.js'
import { startActors } from '../../../../src/testing/model/actors/actors.js'
import { startKubelet } from '../../../../src/testing/model/actors/kubelet.js'
import { ApiServer } from '../../../../src/testing/model/api-server.js'
import { seededRandom } from '../../../../src/testing/random.js'
import { Widget } from '../../../support/widget.js'
import { script, stopsInMs } from './scenarios.js'
import { comparedKinds, snapshotOf } from './snapshot.js'

/** The model with its actors. They work only during `run`: in turn, or with a seed in any order. */
export async function startModel({ seed = 0, namespace = 'shop', ...forKubelet } = {}) {
  const clock = new ManualClock(Date.parse('2030-01-01T00:00:00Z'))
  const random = seededRandom(seed)
  const hex = (length) => Array.from({ length }, () => Math.floor(random() * 16).toString(16)).join('')
  const id = () => [8, 4, 4, 4, 12].map(hex).join('-')
  const unknown = []
  const due = []
  const options = { clock, random, id, later: (actor, work) => void due.push({ actor, work }) }
  const server = new ApiServer({
    ...options,
    onUnknown: (what) => unknown.push(what),
    readLog: (...request) => pods.readLog(...request),
  })
  const actors = startActors(server, options)
  const pods = startKubelet(server, { ...options, script, stopsInMs, ...forKubelet })
  const world = { ...options, connectionClock: clock, processClock: clock, send: server.send }
  const client = new ApiClient(new Transport(world, { url: new URL('https://model'), namespace }))

  /** Lets the actors work, other than `without`, for this long. */
  async function run(seconds = 0, without?) {
    const end = clock.monotonic() + seconds * 1000
    for (let steps = 0; steps < 10_000; steps++) {
      await clock.advance(0)
      const ready = due.filter(({ actor }) => actor !== without)
      const next = ready[seed ? Math.floor(random() * ready.length) : 0]
      if (next) await due.splice(due.indexOf(next), 1)[0].work()
      else if (clock.monotonic() >= end) return
      else await clock.advance(Math.min(clock.pending()[0] ?? Infinity, end - clock.monotonic()))
    }
    throw new Error('The actors do not come to rest')
  }

  await client.create(CustomResourceDefinition, crdOf(Widget))
  await client.create(Namespace, { metadata: { name: namespace } })
  await run()
  return { server, client, namespace, clock, pods, actors, unknown, due, run }
}

/** Plays a scenario on the model, and returns a snapshot for each time that it settled. */
export async function playOnModel(scenario, seed = 0) {
  const model = await startModel({ seed })
  const { client, namespace, run } = model
  const snapshots = []
  async function settle() {
    await run(60)
    const lists = await Promise.all(comparedKinds.map((kind) => client.list(kind)))
    snapshots.push(snapshotOf(lists.flat(), namespace))
  }
  const pods = { end: (...ending) => Promise.all([model.pods.end(...ending), run()]) }
  await scenario({ client, namespace, pods, settle })
  return { ...model, snapshots }
}
