// A stand-in for Tekton's controller. It runs the steps of one inline task in order, in a real pod.
import { createClient, defineController, defineResource, freeForm } from 'evenkeel'
import { CustomResourceDefinition, Pod } from 'evenkeel/kinds'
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
      await ctx.apply(TaskRun, { metadata: { name: taskName }, spec: { taskSpec: task.taskSpec } })
      const pod = await ctx.apply(Pod, {
        metadata: { name: `${taskName}-pod`, labels },
        spec: podSpec(task.taskSpec, run.spec.taskRunTemplate, shellImage),
      })

      const steps = (pod.status?.initContainerStatuses ?? []).map(({ name: container, state }) => ({
        name: container.replace(/^step-/, ''),
        container,
        terminated: state?.terminated,
      }))
      const [status, reason, taskReason] = {
        Succeeded: ['True', 'Succeeded', 'Succeeded'],
        Failed: ['False', 'Failed', pod.status?.reason === 'Evicted' ? 'PodEvicted' : 'StepFailed'],
      }[pod.status?.phase] ?? ['Unknown', 'Running', 'Running']
      const conditions = (why: string) => [
        { type: 'Succeeded', status, reason: why, message: pod.status?.message },
      ]
      const written = pod.status?.containerStatuses?.[0]?.state?.terminated?.message ?? ''
      const results = run.spec.pipelineSpec.results.flatMap(({ name, value }) => {
        const [, source] = new RegExp(`^\\$\\(tasks\\.${task.name}\\.results\\.(\\w+)\\)$`).exec(value)!
        const [, found] = new RegExp(`^${source}=(.*)$`, 'm').exec(written) ?? []
        return found ? [{ name, value: found }] : []
      })

      const report = (kind, to: string, fields: object) =>
        ctx.client.patch(kind, to, { status: fields }, { subresource: 'status' })
      await report(TaskRun, taskName, {
        podName: pod.metadata.name,
        steps,
        conditions: conditions(taskReason),
      })
      await report(PipelineRun, name, {
        conditions: conditions(reason),
        childReferences: [{ kind: 'TaskRun', name: taskName }],
        results,
        completionTime: status === 'Unknown' ? undefined : new Date().toISOString(),
      })
    },
  })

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
    initContainers: JSON.parse(text).map((step) => ({
      ...step,
      name: `step-${step.name}`,
      volumeMounts: [...step.volumeMounts, resultsMount],
    })),
    containers: [
      { name: 'results', image: shellImage, command: ['sh', '-c', collect], volumeMounts: [resultsMount] },
    ],
    volumes: [...volumes, { name: resultsMount.name, emptyDir: {} }],
  }
}
