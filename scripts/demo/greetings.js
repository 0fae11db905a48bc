// Twelve Greetings, a rival that keeps rewriting them, and a quota with room for only a few of their ConfigMaps.
import { createClient, defineResource, standingOf } from 'evenkeel'
import { Namespace, ResourceQuota } from 'evenkeel/kinds'
import { sleep, systemClock } from 'evenkeel/observe'
import { startRival } from 'evenkeel/testing'

const namespace = 'demo'
const count = 12
const names = Array.from({ length: count }, (_, index) => `hello-${index + 1}`)
const step = 4
// Long enough to read the table before it changes.
const pauseMs = 2000

// The rival knows only where Greetings live, as another team's tool would.
const Greeting = defineResource({ group: 'example.com', version: 'v1', kind: 'Greeting' })

/**
 * Creates the quota, and raises it in steps once the caller has applied the returned manifests.
 *
 * @param {{ kubeconfig: string }} cluster
 * @param {(line: string) => void} print
 */
export async function startGreetingDemo({ kubeconfig }, print) {
  const client = createClient({ kubeconfig, namespace })
  const stopping = new AbortController()
  const { signal } = stopping
  let room = 0

  async function raiseQuota() {
    room += step
    // One more, for the ConfigMap that every namespace has.
    const hard = { configmaps: String(room + 1) }
    await client.apply(ResourceQuota, { metadata: { name: 'tight' }, spec: { hard } })
  }

  /**
   * Resolves once every Greeting has one of these reasons in its status.
   *
   * @param {string[]} reasons
   */
  async function untilAllAre(...reasons) {
    for (;;) {
      // The list fails until the CRD is installed.
      const greetings = await client.list(Greeting, { namespace }).catch(() => [])
      const matching = greetings.filter((each) => reasons.includes(standingOf(each)?.reason ?? ''))
      if (matching.length >= count) return
      await sleep(systemClock, 100, { signal })
    }
  }

  async function disturb() {
    // One for each Greeting, since a few that go round can miss every write of the controller's.
    const rivals = names.map((name) =>
      startRival(Greeting, { kubeconfig, namespace, selector: { name }, every: 5, times: 1000 }),
    )
    try {
      while (room < count) {
        await untilAllAre('Reconciled', 'Capacity')
        await sleep(systemClock, pauseMs, { signal })
        await raiseQuota()
        print(`The quota rises to ${room}.`)
      }
      await untilAllAre('Reconciled')
    } finally {
      await Promise.all(rivals.map((rival) => rival.stop()))
    }
  }

  await client.create(Namespace, { metadata: { name: namespace } })
  await raiseQuota()
  while (!(await client.get(ResourceQuota, 'tight'))?.status?.used) await sleep(systemClock, 50)
  print(
    `${count} Greetings each want a ConfigMap. The quota has room for ${room}, and a rival keeps rewriting them.`,
  )
  const disturbing = disturb().catch((error) => {
    if (!signal.aborted) print(`The quota will not rise any further: ${String(error)}`)
  })

  return {
    manifests: names.map((name, index) => ({
      apiVersion: Greeting.apiVersion,
      kind: Greeting.kind,
      metadata: { namespace, name, labels: { name } },
      spec: { message: `Hello number ${index + 1}` },
    })),
    async stop() {
      stopping.abort()
      await disturbing
      await client.close()
    },
  }
}
