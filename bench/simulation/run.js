// Times random schedules on one core, and shows that memory stays flat and that each schedule repeats.
// Usage: node --expose-gc bench/simulation/run.js greeting|webapp [SCHEDULES] [--replay]. It needs a build.
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { crc32 } from 'node:zlib'
import { MemoryBackend } from '../../dist/testing/check/memory/backend.js'
import { nameOfPlan } from '../../dist/testing/check/scenario/plan.js'
import { scenarioOf } from '../../dist/testing/check/scenario/scenario.js'
import { Search } from '../../dist/testing/check/search.js'
import { Trials } from '../../dist/testing/check/trials.js'
import { learn } from '../../dist/testing/check/undisturbed.js'

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { replay: { type: 'boolean' } },
})
const [example = 'greeting', count = '2000'] = positionals
const folder = join(import.meta.dirname, '../../examples', example)
const sample = example === 'webapp' ? 'shop.yaml' : 'greetings.yaml'

const scenario = scenarioOf({
  controllers: join(folder, 'controller.ts'),
  apply: [join(folder, sample)],
  server: 'memory',
  pairs: 0,
})
const backend = new MemoryBackend(scenario)
const known = await learn(backend, scenario)
if ('finding' in known) throw new Error(`The undisturbed run fails: ${JSON.stringify(known.finding)}`)
const trials = new Trials(backend, known)
const { seen: states } = backend.states
const search = new Search(trials, { deadline: Infinity, states, startThreads: () => [], onProgress() {} })
await search.run()
const schedules = search.drawSchedules()

const total = { runs: 0, requests: 0, crashes: 0, failed: 0, repeated: 0, trace: 0 }
const started = process.cpuUsage()
for (let number = 0; number < Number(count); number++) {
  const plan = schedules.draw(number)
  const trial = await trials.try(plan)
  if (trial.outcome === 'failed' && total.failed++ < 5)
    console.log(`fails: ${nameOfPlan(trial.plan)}: ${trial.finding.problems[0]?.message}`)
  if ((number + 1) % (Number(count) / 10) === 0) showMemory(number + 1)
  if (trial.outcome === 'impossible') continue
  const { traffic, supervisor, environment } = trial.result.run
  total.runs++
  total.requests += traffic.requests
  total.crashes += supervisor.crashes
  total.trace = crc32(String(environment.trace?.()), total.trace)
  const again = values.replay ? await trials.try(plan) : undefined
  if (again && 'result' in again && again.result.run.environment.trace?.() === environment.trace?.())
    total.repeated++
}
const { user, system } = process.cpuUsage(started)
backend.close()

const mean = (/** @type {number} */ sum) => (sum / total.runs).toFixed(1)
console.log(`${total.runs} schedules ran to their end, and ${total.failed} failed`)
console.log(`each with ${mean(total.requests)} requests and ${mean(total.crashes)} crashes on average`)
console.log(`${states.size} distinct states; the checksum of all traces is ${total.trace.toString(16)}`)
console.log(
  values.replay
    ? `${total.repeated} of ${total.runs} repeated with the same trace`
    : `${Math.round(total.runs / ((user + system) / 60e6))} schedules a CPU-minute`,
)

/** @param {number} done */
function showMemory(done) {
  if (!globalThis.gc) return
  globalThis.gc()
  console.log(`after ${done}: ${(process.memoryUsage().heapUsed / 2 ** 20).toFixed(1)} MB of heap`)
}
