import { createNotebookControllers, NotebookValidationJob as Job } from 'evenkeel/notebooks'
import { Pod } from 'evenkeel/kinds'
import { beforeAll, describe, inject, test } from 'vitest'
import { checkPlans } from '../support/convergence.js'
import { lacks } from '../support/requires.js'
import { exhaustive } from '../support/tier.js'
import { job } from './support/documents.js'
import { commit, digest, passes } from './support/scripted.js'
import { installTektonCrds, PipelineRun } from './support/tekton.js'
import { whyNoTekton } from './support/tekton-install.js'

const check = (expect, spec, options) =>
  checkPlans(expect, {
    controllers: () => createNotebookControllers({ env: {}, registry: 'registry.test' }),
    apply: [{ apiVersion: Job.apiVersion, kind: Job.kind, ...job('a', spec) }],
    ...options,
  })

describe.skipIf(lacks(whyNoTekton())).concurrent('a job converges', () => {
  beforeAll(() => installTektonCrds(inject('kubeconfig')))

  test('without a build', async ({ expect }) => {
    const report = await check(
      expect,
      {},
      {
        plans: [
          'restart:0',
          'crash-after:0:pods/a-validation:1',
          'conflict:0:notebookvalidationjobs/a/status:1',
          'quota:0:pods/a-validation:1',
        ],
        pods: () => passes,
      },
    )
    expect(report.undisturbed).toEqual(['NotebookValidationJob a: Ready'])
  })

  test.runIf(exhaustive)('with a build', async ({ expect }) => {
    const status = {
      conditions: [{ type: 'Succeeded', status: 'True', reason: 'Succeeded' }],
      results: Object.entries({ COMMIT: commit, IMAGE_DIGEST: digest }).map(([name, value]) => ({
        name,
        value,
      })),
    }
    const report = await check(
      expect,
      { podConfig: { buildConfig: { enabled: true } } },
      {
        plans: ['crash-after:0:pipelineruns/a-build:1', 'crash-after:1:pods/a-validation:1'],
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
