// Real processes that join, leave, die and freeze at random, while their objects keep changing.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { ConfigMap, Lease } from 'evenkeel/kinds'
import { installCrds } from 'evenkeel/testing'
import { membersAnnotation } from '../../src/runtime/leader/shard-names.js'
import { seededRandom } from '../../src/testing/random.js'
import { range } from '../runtime/support.js'
import { leastPrivilege } from '../support/least-privilege.js'
import { startScene } from '../support/scene.js'
import { exhaustive } from '../support/tier.js'
import { startReplica, timedErrandsModule } from './support/replica.js'
import controller from './support/timed-errands.js'
import { Errand } from './support/errands.js'

const shards = 6
const names = range(30)
const rounds = exhaustive ? 6 : 1
const timing = ['lease-duration=7s', 'renew-deadline=6s', 'retry-period=500ms'].map(
  (flag) => `--leader-elect-${flag}`,
)

test.each(exhaustive ? [1, 2, 3] : [1])(
  'no object is on two replicas at once, and none is left out (seed %i)',
  async (seed) => {
    const { client, kubeconfig, namespace } = await startScene()
    const random = seededRandom(seed)
    const pick = (list) => list.splice(Math.floor(random() * list.length), 1)[0]
    const folder = mkdtempSync(join(tmpdir(), 'evenkeel-shards-'))
    const journal = join(folder, 'journal')
    onTestFinished(() => rmSync(folder, { recursive: true }))
    await installCrds({ kubeconfig }, [Errand])
    const account = { controllers: [controller], namespaces: [namespace], leaderElection: { namespace } }
    const options = {
      kubeconfig: await leastPrivilege({ ...account, kubeconfig }),
      module: timedErrandsModule,
      env: { JOURNAL: journal },
      flags: [
        `--shards=${shards}`,
        `--watch-namespace=${namespace}`,
        `--leader-election-namespace=${namespace}`,
        ...timing,
      ],
    }

    const live = []
    /** Each time that a replica was killed, or frozen until its Leases had gone. */
    const cutOffs = []
    let started = 0
    async function start() {
      const replica = startReplica(`replica${++started}`, options)
      onTestFinished(() => replica.signal('SIGKILL'))
      live.push(replica)
      await replica.says('Joined the replicas')
      replica.identity = JSON.parse(replica.lines.find((line) => line.includes('"identity"'))).identity
    }
    async function cutOff(signal) {
      const replica = pick(live)
      replica.signal(signal)
      // A signal takes a moment to stop a process on another core.
      await expect.poll(() => replica.isStopped()).toBe(true)
      cutOffs.push({ replica: replica.name, at: process.hrtime.bigint() })
      return replica
    }
    const members = async () =>
      (await client.get(Lease, { namespace, name: 'evenkeel-errand' })).metadata.annotations[
        membersAnnotation
      ]
    async function untilBalanced() {
      const shares = async () => {
        const leases = (await client.list(Lease, { namespace })).filter(({ metadata }) =>
          metadata.name.includes('-shard-'),
        )
        return live.map(
          ({ identity }) => leases.filter(({ spec }) => spec.holderIdentity === identity).length,
        )
      }
      await expect
        .poll(shares)
        .toEqual(
          live.map((_, rank) => Math.floor(shards / live.length) + Number(rank < shards % live.length)),
        )
    }
    const disturbances = {
      join: start,
      async leave() {
        const replica = pick(live)
        replica.signal('SIGTERM')
        expect(await replica.exited).toBe(0)
      },
      kill: () => cutOff('SIGKILL'),
      async stutter() {
        const replica = pick([...live])
        replica.signal('SIGSTOP')
        await sleep(random() * 1000)
        replica.signal('SIGCONT')
      },
      async freeze() {
        const replica = await cutOff('SIGSTOP')
        // A new replica may have no shard yet, so a balance alone does not show that its time has run out.
        await expect.poll(members).not.toContain(replica.identity)
        await untilBalanced()
        replica.signal('SIGCONT')
        await expect.poll(members).toContain(replica.identity)
        live.push(replica)
      },
    }

    const notes = new Map()
    const edit = async (name, note) => {
      await client.apply(Errand, { metadata: { name }, spec: { note } })
      notes.set(name, note)
    }
    for (const name of names) await edit(name, '')
    let isOver = false
    const load = (async () => {
      for (let count = 0; !isOver && count < 50_000; count++) {
        await edit(names[(count * 7) % names.length], String(count))
        await sleep(20)
      }
    })()
    try {
      for (let round = 0; round < rounds; round++) {
        // Most follow each other with no pause, so that they meet hand-overs that are under way.
        for (const left = Object.values(disturbances); left.length > 0;) {
          while (live.length < 3) await start()
          await pick(left)()
        }
      }
    } finally {
      isOver = true
      await load
    }

    await untilBalanced()
    const stored = async () =>
      new Map(
        (await client.list(ConfigMap, { namespace })).flatMap(({ metadata, data }) =>
          notes.has(metadata.name) ? [[metadata.name, data.note]] : [],
        ),
      )
    await expect.poll(stored).toEqual(notes)

    const steps = readFileSync(journal, 'utf8')
      .trim()
      .split('\n')
      .map((line) => line.split(' '))
    const workingOn = new Map()
    const problems = []
    for (const [time, replica, step, name] of steps) {
      const other = workingOn.get(name)
      if (step === 'end') {
        if (other?.replica === replica) workingOn.delete(name)
        continue
      }
      const wasCutOff = cutOffs.some(
        ({ replica, at }) => replica === other?.replica && other.since < at && at < BigInt(time),
      )
      if (other && !wasCutOff) problems.push(`${replica} began ${name} while ${other.replica} had it`)
      workingOn.set(name, { replica, since: BigInt(time) })
    }
    expect(problems).toEqual([])
    expect(new Set(steps.map(([, replica]) => replica)).size).toBeGreaterThan(3)
  },
)
