import { createClient, standingOf } from 'evenkeel'
import { ConfigMap, CustomResourceDefinition } from 'evenkeel/kinds'
import { applyManifests, startCluster } from 'evenkeel/testing'
import { setTimeout as delay } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { Cache as Old } from '../../examples/versions/before.js'
import { Cache } from '../../examples/versions/controller.js'
import { freePort } from '../../src/testing/ports.js'
import { cli, noServing, startCli } from '../cli/support.js'
import { exhaustive } from '../support/tier.js'

const total = exhaustive ? 1000 : 100
const patiently = { timeout: 180_000, interval: 1000 }

test(
  `${total} objects go through the three releases of the example while both versions are written`,
  { timeout: 600_000 },
  async () => {
    await using cluster = await startCluster()
    const client = createClient({ kubeconfig: cluster.kubeconfig })
    onTestFinished(() => client.close())
    const address = `127.0.0.1:${await freePort()}`
    const webhookFlags = [`--webhook-bind-address=${address}`, `--webhook-url=https://${address}`]
    let running
    async function release(name: string) {
      const module = `examples/versions/${name}.ts`
      const { stdout } = await cli(['manifests', module, ...webhookFlags])
      await applyManifests(
        cluster,
        parseAllDocuments(stdout).map((document) => document.toJS()),
      )
      running?.child.kill('SIGTERM')
      await running?.ended
      const kubeconfig = await cluster.kubeconfigFor({
        serviceAccount: 'evenkeel-cache',
        namespace: 'default',
      })
      running = startCli(['run', module, `--kubeconfig=${kubeconfig}`, ...noServing, ...webhookFlags])
      await running.printed('Started')
    }

    const wanted = new Map(
      Array.from({ length: total }, (_, index) => [`c${index}`, { replicas: index, zone: 'a' }]),
    )
    const writing = new Set()
    /** Writes one of the first 50 objects after another. It sends each write until that is acknowledged. */
    function keepWriting(write: (name: string, count: number) => Promise<unknown>) {
      let count = 0
      writing.add(write)
      const ended = (async () => {
        while (writing.has(write) && count < 20_000) {
          await write(`c${count % 50}`, count).then(
            () => count++,
            () => {},
          )
          await delay(20)
        }
      })()
      onTestFinished(() => void writing.delete(write))
      return {
        count: () => count,
        async stop() {
          writing.delete(write)
          await ended
          await write(`c${count % 50}`, count)
        },
      }
    }

    await release('before')
    const waiting = wanted.entries()
    const create = async () => {
      for (const [name, { replicas: size }] of waiting)
        await client.apply(Old, { metadata: { name }, spec: { size } }, { fieldManager: 'gitops' })
    }
    await Promise.all(Array.from({ length: 8 }, create))
    const oldClient = keepWriting(async (name, count) => {
      await client.apply(
        Old,
        { metadata: { name }, spec: { size: 1000 + count } },
        { fieldManager: 'gitops' },
      )
      wanted.get(name).replicas = 1000 + count
    })

    await release('controller')
    const newClient = keepWriting(async (name, count) => {
      await client.patch(Cache, name, { spec: { zone: `z${count}` } })
      wanted.get(name).zone = `z${count}`
    })
    const migrate = async () =>
      expect(
        await cli(['migrate', 'examples/versions/controller.ts', `--kubeconfig=${cluster.kubeconfig}`]),
      ).toMatchObject({
        code: 0,
        stdout: expect.stringContaining(`all objects (${total}) are stored as v1`),
      })
    await migrate()
    await expect.poll(() => Math.min(oldClient.count(), newClient.count()), patiently).toBeGreaterThan(100)
    await oldClient.stop()
    await migrate()

    await release('after')
    const written = newClient.count()
    await expect.poll(newClient.count, patiently).toBeGreaterThan(written + 50)
    await newClient.stop()

    const crd = await client.get(CustomResourceDefinition, 'caches.example.com')
    expect(crd).toMatchObject({ spec: { conversion: { strategy: 'None' }, versions: [{ name: 'v1' }] } })
    const unready = async () =>
      (await client.list(Cache)).filter((cache) => standingOf(cache)?.state !== 'Ready')
    await expect.poll(async () => (await unready()).length, patiently).toBe(0)
    const stored = await client.list(Cache)
    expect(new Map(stored.map(({ metadata, spec }) => [metadata.name, { zone: 'a', ...spec }]))).toEqual(
      wanted,
    )
    expect(stored.filter(({ metadata }) => metadata.annotations)).toEqual([])
    const published = (await client.list(ConfigMap, { namespace: 'default' })).filter(({ metadata }) =>
      wanted.has(metadata.name),
    )
    expect(
      new Map(
        published.map(({ metadata, data }) => [metadata.name, { ...data, replicas: Number(data.replicas) }]),
      ),
    ).toEqual(wanted)

    // The old client still owns the field, under its new name.
    const grow = (fieldManager) =>
      client.apply(Cache, { metadata: { name: 'c99' }, spec: { replicas: 100 } }, { fieldManager })
    await expect(grow('other')).rejects.toThrow('conflict with "gitops": .spec.replicas')
    await grow('gitops')
    expect(running.output.stdout + running.output.stderr).not.toMatch(/forbid|"level":"error"/i)
  },
)
