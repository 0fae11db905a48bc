import { ConfigMap, Deployment, Job, Namespace } from 'evenkeel/kinds'
import { describe, test } from 'vitest'
import { Backup } from '../../../examples/backup/controller.js'
import { Bucket } from '../../../examples/bucket/controller.js'
import { memoryStorage } from '../../../examples/bucket/storage.js'
import { Tenant } from '../../../examples/tenant/controller.js'
import { checkPlans } from '../../support/convergence.js'
import { exhaustive } from '../../support/tier.js'

const check = (expect, example, sample, options) =>
  checkPlans(expect, {
    controllers: `examples/${example}/controller.ts`,
    apply: [`examples/${example}/${sample}.yaml`],
    ...options,
  })

describe.concurrent('the examples converge', () => {
  test.runIf(exhaustive)('greeting', async ({ expect }) => {
    const report = await check(expect, 'greeting', 'greetings', {
      // manual.cluster.test.ts puts this example through every plan.
      plans: ['quota:0:configmaps/hello:1'],
    })
    expect(report.undisturbed).toEqual(['Greeting hello: Ready'])
  })

  test('bucket', async ({ expect }) => {
    const report = await check(expect, 'bucket', 'bucket', {
      plans: [
        'crash-after:0:buckets/photos/status:1',
        'crash-after:2:buckets/photos:1',
        'crash-and-delete:0:buckets/photos/status:1',
        'quota:2:buckets/photos:1',
      ],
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

  test.runIf(exhaustive)('backup', async ({ expect }) => {
    const report = await check(expect, 'backup', 'backup', {
      plans: ['crash-after:0:jobs/nightly:1', 'quota:0:jobs/nightly:1'],
      steps: { 'delete the Job': ({ client }) => client.delete(Job, 'nightly') },
      invariants: {
        'it has completed': async ({ client }) =>
          [undefined, 'Complete'].includes((await client.get(Backup, 'nightly'))?.status.outcome),
      },
    })
    expect(report.undisturbed).toEqual(['Backup nightly: Ready'])
  })

  test.runIf(exhaustive)('reloader', async ({ expect }) => {
    const report = await check(expect, 'reloader', 'web', {
      plans: ['conflict:0:deployments/web:1', 'conflict:2:deployments/web:1', 'expired-watch:2:configmaps:1'],
      steps: {
        'scale up': ({ client }) => client.patch(Deployment, 'web', { spec: { replicas: 1 } }),
        recolour: ({ client }) => client.patch(ConfigMap, 'web-settings', { data: { colour: 'red' } }),
      },
    })
    expect(report.undisturbed).toEqual(['Deployment web: Ready'])
  })

  test.runIf(exhaustive)('webapp', async ({ expect }) => {
    const report = await check(expect, 'webapp', 'shop', {
      plans: ['crash-after:0:secrets/shop:1', 'crash-after:0:deployments/shop:1'],
    })
    expect(report.undisturbed).toEqual(['WebApp shop: Ready'])
  })

  // Its controller would reconcile the Tenants of other tests, so it has a cluster to itself.
  test.runIf(exhaustive)('tenant', async ({ expect }) => {
    const report = await check(expect, 'tenant', 'tenant', {
      plans: ['lost-reply:0:namespaces/shop-staging:1', 'lost-reply:1:namespaces/shop-staging:1'],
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
