import { createClient } from 'evenkeel'
import { ConfigMap, Namespace, ServiceAccount } from 'evenkeel/kinds'
import { randomBytes } from 'node:crypto'
import { setTimeout } from 'node:timers/promises'
import { beforeAll, inject, test, vi } from 'vitest'
import { startScriptedKubelet } from '../../../../src/testing/pods/scripted-pods.js'
import { scenarios, script, stopsInMs } from './scenarios.js'
import { comparedKinds, snapshotOf } from './snapshot.js'
import { playOnModel } from './support.js'

vi.setConfig({ maxConcurrency: Object.keys(scenarios).length })

const kubeconfig = inject('kubeconfig')
const prefix = `actors${randomBytes(4).toString('hex')}x`
const objects = new Map()
let pods

beforeAll(async () => {
  const client = createClient({ kubeconfig })
  const isOurs = ({ metadata }) => (metadata.namespace ?? metadata.name).startsWith(prefix)
  pods = await startScriptedKubelet({ kubeconfig, script, stopsInMs }, isOurs)
  const watching = Promise.allSettled(
    comparedKinds.map(async (kind) => {
      for await (const { type, object } of client.watch(kind))
        if (type === 'DELETED') objects.delete(object.metadata.uid)
        else if (object && isOurs(object)) objects.set(object.metadata.uid, object)
    }),
  )
  return () => Promise.all([pods.stop(), client.close(), watching])
})

test.concurrent.for(Object.keys(scenarios))(
  '%s, as on a real cluster',
  async (name, { expect, onTestFinished }) => {
    const { snapshots, unknown } = await playOnModel(scenarios[name])
    expect(unknown).toEqual([])

    const namespace = `${prefix}${Object.keys(scenarios).indexOf(name)}x`
    const client = createClient({ kubeconfig, namespace })
    onTestFinished(() => client.close())
    await client.create(Namespace, { metadata: { name: namespace } })
    await expect.poll(() => client.get(ServiceAccount, 'default')).toBeDefined()
    await expect.poll(() => client.get(ConfigMap, 'kube-root-ca.crt')).toBeDefined()

    let settled = 0
    async function settle() {
      const expected = snapshots[settled++]
      const agrees = () =>
        expect(snapshotOf([...objects.values()], namespace), `point ${settled}`).toEqual(expected)
      // A state that the real cluster only passes through must not count. Its Job controller pauses for a second.
      await vi.waitFor(
        async () => {
          agrees()
          await setTimeout(1200)
          agrees()
        },
        { timeout: 90_000, interval: 200 },
      )
    }
    await scenarios[name]({ client, namespace, pods, settle })
  },
)
