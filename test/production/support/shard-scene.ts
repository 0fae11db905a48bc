import { expect, onTestFinished } from 'vitest'
import { Lease } from 'evenkeel/kinds'
import { startFaultProxy } from 'evenkeel/testing'
import { shardOf } from '../../../src/runtime/leader/shard-names.js'
import { publish, range, widgetScene } from '../../runtime/support.js'
import { expectNoRefusals, leastPrivilege } from '../../support/least-privilege.js'

// With these, nothing that a test waits for can come from an expiry or a timed look.
export const slowLease = { leaseDuration: '1h', renewDeadline: '50m', retryPeriod: '30m' }
export const names = range(16)

export async function shardScene() {
  const t = await widgetScene()
  const { kubeconfig, namespace } = t
  /** Each call of reconcile, as `replica object`. */
  const calls: string[] = []

  async function join(
    identity: string,
    { shards = 4, election = slowLease, manager = {}, also = [], ...options } = {},
  ) {
    const { reconcile = publish } = options
    const controller = t.define({
      ...options,
      reconcile: (widget, ctx) => (calls.push(`${identity} ${widget.metadata.name}`), reconcile(widget, ctx)),
    })
    const proxy = await startFaultProxy({ kubeconfig, namespace })
    expectNoRefusals(proxy)
    onTestFinished(() => proxy.stop())
    const leaderElection = { name: 'widgets', namespace, identity, shards, ...election }
    const account = {
      controllers: [controller, ...also],
      namespaces: manager.namespaces ?? [namespace],
      leaderElection,
    }
    const start = async () =>
      t.start([controller, ...also], {
        ...manager,
        leaderElection,
        kubeconfig: await leastPrivilege({ ...account, kubeconfig, through: proxy.kubeconfig }),
      })
    return { proxy, manager: await start() }
  }

  const holders = async () =>
    (await t.client.list(Lease, { namespace }))
      .filter(({ metadata }) => metadata.name.includes('-shard-'))
      .map(({ spec }) => spec.holderIdentity || '-')
      .join('')
  const shard = (name: string, shards = 4) => shardOf(`${namespace}/${name}`, shards)
  return {
    ...{ ...t, calls, join, holders, shard },
    untilHeldBy: (wanted: string) => expect.poll(holders).toBe(wanted),
    /** A name in this shard. */
    nameIn: (wanted: number, shards = 4, prefix = '') =>
      range(200)
        .map((name) => prefix + name)
        .find((name) => shard(name, shards) === wanted),
    async addAll() {
      await Promise.all(names.map((name) => t.add(name)))
      for (const name of names) await t.is('Ready', name)
    },
    untilWaiting: (identity: string) =>
      expect
        .poll(() => t.logs)
        .toContainEqual(expect.objectContaining({ identity, msg: 'Waiting for the lease' })),
  }
}

export const objectWrites = ({ proxy }) =>
  proxy
    .requests({ verb: 'write' })
    .filter(({ resource }) => !['leases', 'selfsubjectaccessreviews'].includes(resource))
