import { ConfigMap, Deployment, Job, Namespace } from 'evenkeel/kinds'
import { checkConvergence } from 'evenkeel/testing'
import { describe, inject, test } from 'vitest'
import { Backup } from '../../../examples/backup/controller.js'
import { Bucket } from '../../../examples/bucket/controller.js'
import { memoryStorage } from '../../../examples/bucket/storage.js'
import { Tenant } from '../../../examples/tenant/controller.js'

// scripts/check-examples.sh gives enough time for every plan.
const budget = process.env.CHECK_BUDGET ?? '10s'

async function check(example, sample, options) {
  const report = await checkConvergence({
    controllers: `examples/${example}/controller.ts`,
    apply: [`examples/${example}/${sample}.yaml`],
    kubeconfig: inject('kubeconfig'),
    budget,
    ...options,
  })
  if (process.env.CHECK_BUDGET)
    console.log(example, report.passed.length, 'passed; not reached:', report.notReached)
  return report
}

describe.concurrent('the examples converge', { timeout: 1_800_000 }, () => {
  test('greeting', async ({ expect }) => {
    const report = await check('greeting', 'greetings', {})
    expect(report.undisturbed).toEqual(['Greeting hello: Ready'])
  })

  test('bucket', async ({ expect }) => {
    const report = await check('bucket', 'bucket', {
      setup() {
        const storage = memoryStorage()
        return { storage, state: () => storage.buckets }
      },
      controllers: async ({ load, fakes }) =>
        (await load('examples/bucket/controller.ts')).bucketController(fakes.storage),
      steps: { grow: ({ client }) => client.patch(Bucket, 'photos', { spec: { gigabytes: 80 } }) },
    })
    expect(report.undisturbed).toEqual(['Bucket photos: Ready'])
    expect(report.varying).toEqual(['Bucket:status.id', 'fakes:*.tag'])
  })

  test('backup', async ({ expect }) => {
    const report = await check('backup', 'backup', {
      steps: { 'delete the Job': ({ client }) => client.delete(Job, 'nightly') },
      invariants: {
        'it has completed': async ({ client }) =>
          [undefined, 'Complete'].includes((await client.get(Backup, 'nightly'))?.status.outcome),
      },
    })
    expect(report.undisturbed).toEqual(['Backup nightly: Ready'])
  })

  test('reloader', async ({ expect }) => {
    const report = await check('reloader', 'web', {
      steps: {
        'scale up': ({ client }) => client.patch(Deployment, 'web', { spec: { replicas: 1 } }),
        recolour: ({ client }) => client.patch(ConfigMap, 'web-settings', { data: { colour: 'red' } }),
      },
    })
    expect(report.undisturbed).toEqual(['Deployment web: Ready'])
  })

  // Its controller would reconcile the Tenants of other tests, so it has a cluster to itself.
  test('tenant', async ({ expect }) => {
    const report = await check('tenant', 'tenant', {
      kubeconfig: undefined,
      steps: {
        shrink: ({ client }) => client.patch(Tenant, 'shop', { spec: { environments: ['live'] } }),
        'staging is gone': async ({ client }) =>
          expect(await client.get(Namespace, 'shop-staging')).toBeUndefined(),
      },
    })
    expect(report.undisturbed).toEqual(['Tenant shop: Ready'])
  })
})
