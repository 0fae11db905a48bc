import { createNotebookControllers, NotebookValidationJob as Job } from 'evenkeel/notebooks'
import { beforeAll, describe, inject, test } from 'vitest'
import { checkPlans } from '../support/convergence.js'
import { lacks } from '../support/requires.js'
import { job } from './support/documents.js'
import { passes } from './support/scripted.js'
import { installTektonCrds } from './support/tekton.js'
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
})
