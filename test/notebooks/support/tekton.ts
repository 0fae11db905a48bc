// A stand-in for Tekton's controller. It runs the steps of one inline task in order, in a pod, and reports
// what tekton.node.test.ts sees of the real one.
import { createClient, defineController, defineResource, freeForm } from 'evenkeel'
import { CustomResourceDefinition, Pod } from 'evenkeel/kinds'
import { startProblemOf } from 'evenkeel/workloads'
import { readManifests } from 'evenkeel/testing'
import { vi } from 'vitest'
import { z } from 'zod'
import { tektonCrdFile } from './tekton-install.js'

const anyShape = (kind: string) =>
  defineResource({
    group: 'tekton.dev',
    version: 'v1',
    kind,
    spec: freeForm(),
    status: z.looseObject({}),
    external: true,
  })
export const [PipelineRun, TaskRun, Pipeline, Task] = ['PipelineRun', 'TaskRun', 'Pipeline', 'Task'].map(
  (kind) => anyShape(kind),
)

/** Installs Tekton's own CRDs. */
export async function installTektonCrds(kubeconfig: string, kinds = [PipelineRun, TaskRun]) {
  const client = createClient({ kubeconfig })
  for (const kind of kinds) {
    const [crd] = readManifests([tektonCrdFile(kind.kind)])
    // The other version needs Tekton's webhook.
    const versions = crd.spec.versions.filter(({ name }) => name === 'v1')
    await client.apply(CustomResourceDefinition, {
      ...crd,
      spec: { ...crd.spec, versions, conversion: undefined },
    })
    await vi.waitFor(() => client.list(kind), { timeout: 60_000 })
  }
  await client.close()
}

/** Its pod has a last container, `results`, whose termination message holds a `NAME=value` line for each result. */
export const tektonDouble = (shellImage = 'busybox') =>
  defineController(PipelineRun, {
    owns: [Pod, TaskRun],
    async reconcile(run, ctx) {
      if (run.status?.completionTime) return
      const { name, labels } = run.metadata
      const [task] = run.spec.pipelineSpec.tasks
      const taskName = `${name}-${task.name}`
      const report = (kind, to: string, fields: object) =>
        ctx.client.patch(kind, to, { status: fields }, { subresource: 'status' })
      const succeeded = (status: string, reason: string, message?: string) => [
        { type: 'Succeeded', status, reason, message },
      ]
      // A TaskRun that is refused shows in no status.
      if (!run.status?.conditions)
        await report(PipelineRun, name, { conditions: succeeded('Unknown', 'Running') })
      await ctx.apply(TaskRun, { metadata: { name: taskName, labels }, spec: { taskSpec: task.taskSpec } })
      const childReferences = [{ kind: 'TaskRun', name: taskName }]
      const spec = podSpec(task.taskSpec, run.spec.taskRunTemplate, shellImage)
      const pod = await ctx
        .apply(Pod, { metadata: { name: `${taskName}-pod`, labels }, spec })
        .catch(async (error) => {
          if (!/exceeded quota/.test(error.message)) throw error
          const conditions = succeeded('Unknown', 'ExceededResourceQuota', error.message)
          await report(TaskRun, taskName, { podName: '', conditions })
          await report(PipelineRun, name, { childReferences })
          throw error
        })

      const steps = (pod.status?.initContainerStatuses ?? []).map(
        ({ name: container, state: { terminated } }) => ({
          name: container.replace(/^step-/, ''),
          container,
          // Tekton's entrypoint hides the signal that ended a step.
          terminated: terminated?.exitCode > 128 ? { ...terminated, exitCode: 255 } : terminated,
        }),
      )
      const [status, reason, message] = taskStateOf(pod)
      const written = pod.status?.containerStatuses?.[0]?.state?.terminated?.message ?? ''
      const results = run.spec.pipelineSpec.results.flatMap(({ name, value }) => {
        const [, source] = new RegExp(`^\\$\\(tasks\\.${task.name}\\.results\\.(\\w+)\\)$`).exec(value)!
        const [, found] = new RegExp(`^${source}=(.*)$`, 'm').exec(written) ?? []
        return found ? [{ name, value: found }] : []
      })

      await report(TaskRun, taskName, {
        podName: pod.metadata.name,
        steps,
        conditions: succeeded(status, reason, message),
      })
      await report(PipelineRun, name, {
        conditions: succeeded(status, { True: 'Succeeded', False: 'Failed', Unknown: 'Running' }[status]),
        childReferences,
        results,
        completionTime: status === 'Unknown' ? undefined : new Date().toISOString(),
      })
    },
  })

function taskStateOf(pod) {
  const { phase, reason, message, initContainerStatuses = [] } = pod.status ?? {}
  if (phase === 'Succeeded') return ['True', 'Succeeded']
  if (phase === 'Failed') return ['False', reason === 'Evicted' ? 'PodEvicted' : 'StepFailed', message]
  const problem = startProblemOf(pod)
  if (problem?.reason === 'ImagePullBackOff') return ['False', 'TaskRunImagePullFailed', problem.message]
  const hasStarted = initContainerStatuses.some(({ state }) => !state.waiting)
  return hasStarted ? ['Unknown', 'Running'] : ['Unknown', 'Pending', problem?.message]
}

function podSpec({ steps, volumes, results }, { serviceAccountName, podTemplate }, shellImage: string) {
  const resultsMount = { name: 'tekton-results', mountPath: '/tekton/results' }
  const text = results.reduce(
    (json: string, { name }) => json.replaceAll(`$(results.${name}.path)`, `/tekton/results/${name}`),
    JSON.stringify(steps),
  )
  const collect = 'cd /tekton/results; for name in *; do echo "$name=`cat $name`"; done >/dev/termination-log'
  return {
    ...podTemplate,
    serviceAccountName,
    restartPolicy: 'Never',
    initContainers: JSON.parse(text).map(({ computeResources, ...step }) => ({
      ...step,
      resources: computeResources,
      name: `step-${step.name}`,
      volumeMounts: [...step.volumeMounts, resultsMount],
    })),
    containers: [
      { name: 'results', image: shellImage, command: ['sh', '-c', collect], volumeMounts: [resultsMount] },
    ],
    volumes: [...volumes, { name: resultsMount.name, emptyDir: {} }],
  }
}
