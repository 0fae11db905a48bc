import { createNotebookControllers, NotebookValidationJob as Job } from 'evenkeel/notebooks'
import { checkConvergence } from 'evenkeel/testing'
import { Pod } from 'evenkeel/kinds'
import { beforeAll, describe, inject, test } from 'vitest'
import { job } from './support/documents.js'
import { commit, digest, passes } from './support/scripted.js'
import { installTektonCrds, PipelineRun } from './support/tekton.js'

// CHECK_BUDGET=20m gives time for every plan.
const budget = process.env.CHECK_BUDGET ?? '15s'

async function check(spec, options) {
  const report = await checkConvergence({
    controllers: () => createNotebookControllers({ env: {}, registry: 'registry.test' }),
    apply: [{ apiVersion: Job.apiVersion, kind: Job.kind, ...job('a', spec) }],
    kubeconfig: inject('kubeconfig'),
    budget,
    ...options,
  })
  if (process.env.CHECK_BUDGET) console.log(report.passed.length, 'passed; not reached:', report.notReached)
  return report
}

describe.concurrent('a job converges', { timeout: 1_800_000 }, () => {
  beforeAll(() => installTektonCrds(inject('kubeconfig')))

  test('without a build', async ({ expect }) => {
    const report = await check({}, { pods: () => passes })
    expect(report.undisturbed).toEqual(['NotebookValidationJob a: Ready'])
  })

  test('with a build', async ({ expect }) => {
    const status = {
      conditions: [{ type: 'Succeeded', status: 'True', reason: 'Succeeded' }],
      results: Object.entries({ COMMIT: commit, IMAGE_DIGEST: digest }).map(([name, value]) => ({
        name,
        value,
      })),
    }
    const report = await check(
      { podConfig: { buildConfig: { enabled: true } } },
      {
        pods: () => passes,
        steps: {
          async 'the build succeeds'({ client, namespace }) {
            expect(await client.list(Pod, { namespace })).toEqual([])
            await client.patch(PipelineRun, 'a-build', { status }, { subresource: 'status' })
          },
        },
        // The check moves the clock past each wait.
        ignore: ['status.buildStatus.duration'],
      },
    )
    expect(report.undisturbed).toEqual(['NotebookValidationJob a: Ready'])
  })
})
