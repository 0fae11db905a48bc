// Tekton's own controller and webhook, as pods on the private node.
import { createClient, defineKind } from 'evenkeel'
import { ConfigMap, Deployment } from 'evenkeel/kinds'
import { readManifests, type Cluster, type ClusterNode } from 'evenkeel/testing'
import { existsSync } from 'node:fs'
import { copyFile, mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { vi } from 'vitest'
import { runProgram } from '../../../src/testing/programs/run.js'
import { tektonProgramFolder, tektonPrograms } from './tekton-install.js'

/** The folder `config` of Tekton's source. */
export const tektonManifests = process.env.EVENKEEL_TEST_TEKTON

export const whyNoTektonPrograms = () =>
  existsSync(tektonProgramFolder)
    ? undefined
    : "Tekton's programs are missing. Run node scripts/install/notebooks.js with EVENKEEL_TEST_TEKTON set."

/** The node has no Service addresses, so the API server must call the webhook's pod. */
export const apiServerFlags = ['--enable-aggregator-routing=true']

export const tektonNamespace = 'tekton-pipelines'
const PipelineRun = defineKind({ group: 'tekton.dev', version: 'v1', kind: 'PipelineRun' })

export async function installRealTekton(cluster: Cluster & { node: ClusterNode }) {
  const { kubeconfig, node } = cluster
  for (const name of tektonPrograms) {
    const folder = join(cluster.directory, `tekton-${name}`)
    await mkdir(join(folder, 'ko-app'), { recursive: true })
    await copyFile(join(tektonProgramFolder, name), join(folder, 'ko-app', name))
    const entrypoint = [`/ko-app/${name}`]
    await node.loadImage({ name: `localhost/tekton-${name}:1`, folder, entrypoint, user: '65532' })
  }

  const folders = ['100-namespace', '300-crds', '.'].map((name) => join(tektonManifests!, name))
  const items = readManifests(folders).map(forThisNode)
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items })
    .replace(/ko:\/\/[\w./]+\/cmd\/(\w+)/g, 'localhost/tekton-$1:1')
    .replace(/[\w./]+\/busybox@sha256:\w+/g, node.busyboxImage)
  const apply = ['--kubeconfig', kubeconfig, 'apply', '--server-side', '--filename=-']
  await runProgram(cluster.programs.kubectl, apply, { input: Readable.from([list]) })

  const client = createClient({ kubeconfig, namespace: tektonNamespace })
  const resources = { cpu: '10m', memory: '64Mi' }
  const ownContainers = JSON.stringify({
    prepare: { requests: resources, limits: { ...resources, cpu: '200m', memory: '200Mi' } },
  })
  // As the manual asks of a cluster that has quotas and no LimitRange.
  await client.patch(ConfigMap, 'config-defaults', {
    data: { 'default-container-resource-requirements': ownContainers },
  })
  await untilTektonIsUp(kubeconfig)
  await client.close()
}

export async function untilTektonIsUp(kubeconfig: string) {
  const client = createClient({ kubeconfig, namespace: tektonNamespace })
  const isUp = async () => {
    const deployments = await client.list(Deployment, { namespace: tektonNamespace })
    const empty = { metadata: { name: 'empty' }, spec: {} }
    const refusal = await client.create(PipelineRun, empty, { dryRun: true }).catch(String)
    return deployments.every(({ status }) => status?.availableReplicas) && /denied the request/.test(refusal)
  }
  await vi.waitUntil(isUp, { timeout: 240_000, interval: 500 }).finally(() => client.close())
}

/** A busy machine must not get Tekton restarted, or starved. */
function forThisNode(manifest) {
  for (const container of manifest.kind === 'Deployment' ? manifest.spec.template.spec.containers : []) {
    delete container.livenessProbe
    delete container.resources
    Object.assign(container.readinessProbe, {
      initialDelaySeconds: 0,
      periodSeconds: 2,
      failureThreshold: 30,
    })
  }
  return manifest
}
