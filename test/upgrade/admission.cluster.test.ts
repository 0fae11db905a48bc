// An installation with an admission, from the manifests and the process of release 0.2.0 to those of this checkout.
import { mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { defineAdmission } from 'evenkeel'
import { ClusterRole, ConfigMap, ValidatingWebhookConfiguration } from 'evenkeel/kinds'
import { expect, onTestFinished, test } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { manifestsFor } from '../../src/cli/manifests/objects.js'
import { runProgram } from '../../src/testing/programs/run.js'
import { loopbackWebhooks, unregisterWebhooks } from '../../src/testing/webhooks.js'
import { startScene } from '../support/scene.js'
import { kubectlIn } from '../webhooks/support.js'
import { releases } from './releases.js'
import { buildRelease } from './support/build.js'
import { startManager } from './support/deployment.js'

const options = { name: 'guard', selector: 'guard' }
const guard = defineAdmission(ConfigMap, { ...options, validate: () => 'not here' })

async function moduleFor(build: string) {
  const project = await mkdtemp(join(tmpdir(), 'evenkeel-admission-'))
  onTestFinished(() => rm(project, { recursive: true }))
  await mkdir(join(project, 'node_modules'))
  await symlink(build, join(project, 'node_modules/evenkeel'))
  const source = `import { defineAdmission } from 'evenkeel'
    import { ConfigMap } from 'evenkeel/kinds'
    export default [defineAdmission(ConfigMap, { ...${JSON.stringify(options)}, validate: () => 'not here' })]`
  await writeFile(join(project, 'guard.mjs'), source)
  return join(project, 'guard.mjs')
}

test('the new manifests leave the admission in force, even while no replica runs', async () => {
  const { client, namespace, kubeconfig, ...t } = await startScene()
  const kubectl = kubectlIn({ kubeconfig, namespace })
  const list = (items) => ({ apiVersion: 'v1', kind: 'List', items })
  const webhooks = await loopbackWebhooks(`${namespace}/hooks`)
  onTestFinished(() => unregisterWebhooks(client, webhooks))
  const released = await buildRelease(releases.find(({ version }) => version === '0.2.0'))
  const module = await moduleFor(released)
  const flags = [
    module,
    `--webhook-url=${webhooks.url}`,
    `--webhook-service=${webhooks.service}`,
    `--watch-namespace=${namespace}`,
  ]
  const write = () =>
    client
      .create(ConfigMap, { metadata: { name: 'm', labels: { guard: '' } } }, { dryRun: true })
      .then(() => 'allowed', String)
  const registered = () => client.get(ValidatingWebhookConfiguration, `hooks.${namespace}`)

  const yaml = await runProgram(process.execPath, [
    join(released, 'dist/cli/main.js'),
    'manifests',
    ...flags,
    '--name=hooks',
    `--namespace=${namespace}`,
  ])
  expect(await kubectl('apply -f-', list(parseAllDocuments(yaml).map((each) => each.toJS())))).toBe('allowed')
  const old = await startManager(released, kubeconfig, [
    ...flags,
    `--webhook-bind-address=${webhooks.address}`,
    `--leader-election-namespace=${namespace}`,
    '--leader-election-id=hooks',
  ])
  onTestFinished(old.kill)
  await expect.poll(write).toContain('not here')
  const before = await registered()
  await old.stop()

  const manifests = manifestsFor([guard], {
    name: 'hooks',
    namespace,
    namespaces: [namespace],
    leaderElection: true,
    webhooks,
  })
  expect(await kubectl('apply -f-', list(manifests))).toBe('allowed')
  expect((await registered()).webhooks).toEqual(before.webhooks)
  await t.start(guard, { webhooks, leaderElection: { namespace, name: 'hooks' } })
  await expect.poll(write).toContain('not here')
  // The manifests no longer name it, so an uninstall reaches it through its owner.
  const role = await client.get(ClusterRole, before.metadata.name)
  await expect.poll(registered).toMatchObject({ metadata: { ownerReferences: [{ uid: role.metadata.uid }] } })
})
