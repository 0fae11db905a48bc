import { describe, expect, onTestFinished, test } from 'vitest'
import { AgentRun, readRunLogs } from 'evenkeel/agents'
import { Pod, ResourceQuota } from 'evenkeel/kinds'
import { sleep, systemClock } from 'evenkeel/observe'
import { startCluster, whyNoNode } from 'evenkeel/testing'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { Readable } from 'node:stream'
import { runProgram } from '../../src/testing/programs/run.js'
import { seededRandom } from '../../src/testing/random.js'
import { lacks } from '../support/requires.js'
import { startAgents, workflow } from './support.js'

// At a signal it exits with 0, as a careless agent would.
const program = `
  trap 'exit 0' TERM
  echo "working on $1"
  sleep 3 & wait $!
  wget -q -O- "http://$WITNESS/$1?$(hostname)"
  exit "$2"`

describe.skipIf(lacks(whyNoNode()))('on a real node', () => {
  test('20 runs end as their programs say, through a tight quota, evictions and two crashes', async () => {
    const cluster = await startCluster({ node: true, onProgress() {} })
    onTestFinished(() => cluster.stop())
    const done = []
    const witness = createServer(({ url }, response) => {
      done.push(url.slice(1).split('?'))
      response.end()
    })
    await once(witness.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void witness.close())

    const options = { concurrency: { perAgent: 8 }, resources: { requests: { cpu: '100m' } } }
    const agents = await startAgents({ kubeconfig: cluster.kubeconfig, realNode: true, options })
    const { client, namespace, provider, submit, runs } = agents
    const restart = () => agents.restart(options, { clock: undefined })
    await restart()
    await client.create(ResourceQuota, {
      metadata: { name: 'tight' },
      spec: { hard: { 'requests.cpu': '400m' } },
    })
    await provider({
      argsTemplate: ['-c', program, 'sh', '{{agentRun.name}}/{{parameters.step}}', '{{parameters.code}}'],
      envTemplate: { WITNESS: await cluster.node.expose(witness.address().port) },
    })
    const names = Array.from({ length: 20 }, (_, at) => `run-${at}`)
    const fails = (at) => at % 5 === 0
    const step = (name, code = 0) => ({ name, retries: 1, parameters: { step: name, code: String(code) } })
    for (const [at, name] of names.entries())
      await submit(
        name,
        at % 2
          ? { parameters: { step: 'only', code: '0' }, runtime: { type: 'job', config: { backoffLimit: 1 } } }
          : workflow(step('a'), step('b', fails(at) ? 7 : 0)),
      )

    const random = seededRandom(16)
    const [evictedJobs, evictedPods] = [new Set(), new Set()]
    const evict = ({ metadata: { name, labels } }) => {
      evictedJobs.add(labels['job-name'])
      evictedPods.add(name)
      const eviction = JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } })
      const path = `/api/v1/namespaces/${namespace}/pods/${name}/eviction`
      const args = ['--kubeconfig', cluster.kubeconfig, 'create', '--raw', path, '-f', '-']
      return runProgram(cluster.programs.kubectl, args, { input: Readable.from([eviction]) }).catch(() => {})
    }
    const isOver = async () => (await runs()).every(({ status }) => status.finishedAt)
    for (let round = 1; round <= 30 && !(await isOver()); round++) {
      await sleep(systemClock, 1000 + 4000 * random())
      const pods = await client.list(Pod, {
        namespace,
        fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed',
      })
      if (round % 10 === 5 && round < 20) await agents.manager.abort()
      if (pods.length > 0) await evict(pods[Math.floor(random() * pods.length)])
      if (round % 10 === 6 && round < 20) await restart()
    }
    await expect.poll(isOver, { timeout: 900_000, interval: 1000 }).toBe(true)

    const expected = names.flatMap((name, at) =>
      (at % 2 ? ['only'] : fails(at) ? ['a', 'b', 'b'] : ['a', 'b']).map((each) => `${name}/${each}`),
    )
    // A signal can come between a program's work and its exit, and then that work is rightly done again.
    for (const work of new Set([...expected, ...done.map(([each]) => each)])) {
      const pods = done.filter(([each]) => each === work).map(([, pod]) => pod)
      const times = expected.filter((each) => each === work).length
      expect(pods.length, work).toBeGreaterThanOrEqual(times)
      expect(pods.filter((pod) => !evictedPods.has(pod)).length, work).toBeLessThanOrEqual(times)
    }
    let [disruptions, lostLogs] = [0, 0]
    for (const [at, name] of names.entries()) {
      const { status } = await client.get(AgentRun, name)
      expect(status.reason, name).toBe(at % 10 === 0 ? 'WorkflowStepRetriesExhausted' : 'Completed')
      for (const each of [status, ...(status.workflow?.steps ?? [])]) disruptions += each.disruptions ?? 0
      const firstLines = new Map()
      let job
      for await (const event of readRunLogs(client, name)) {
        if (event.type === 'attempt') firstLines.set((job = event.job), undefined)
        if (event.type === 'line') firstLines.set(job, firstLines.get(job) ?? event.text)
      }
      // A kubelet removes an evicted pod's log as soon as the pod has stopped, and that can be at once.
      for (const [job, line] of firstLines)
        if (line === undefined && evictedJobs.has(job)) lostLogs++
        else expect(line, job).toContain(`working on ${name}/`)
    }
    console.log(`${disruptions} disruptions, and ${lostLogs} logs that went with an evicted pod`)
    expect(disruptions).toBeGreaterThan(10)
    await expect
      .poll(async () => (await client.list(Pod, { namespace })).filter(({ metadata }) => metadata.finalizers))
      .toEqual([])
  })
})
