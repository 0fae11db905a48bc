// A real kubectl prints the same for the model as for a real server.
import { spawnSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { installCrds, startCluster } from 'evenkeel/testing'
import { expect, inject, onTestFinished, test } from 'vitest'
import { Widget } from '../../support/widget.js'

const manifests = (image) => `
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec: { containers: [{ name: main, image: ${image} }] }
---
apiVersion: ${Widget.apiVersion}
kind: Widget
metadata: { name: a }
spec: { text: ${image} }
`

const commands = [
  ['create namespace NAMESPACE'],
  ['create configmap settings --from-literal=a=1 --from-literal=b='],
  ['create secret generic key --from-literal=a=é'],
  ['get configmap/settings secret/key --output=jsonpath={.items[*].data}'],
  ['get secrets'],
  ['apply -f -', manifests('one')],
  ['apply -f -', manifests('one')],
  ['apply -f -', manifests('two')],
  ['apply -f -', manifests('two').replace('spec: { text', 'spec: { test')],
  ['scale deployment web --replicas=0'],
  ['wait deployment/web --for=condition=Available'],
  ['rollout status deployment/web --timeout=1m', undefined, /successfully.*/],
  ['get deployments'],
  ['get widgets'],
  ['label widget a tier=web'],
  ['get widgets --selector=tier=web --show-labels'],
  // It prints the keys in a random order.
  ['describe configmap settings', undefined, /^a:\n-+\n1$/m],
  ['describe deployment web', undefined, /^Replicas:.*/m],
  ['auth can-i list secrets --as=nobody'],
  ['delete deployment web --cascade=foreground'],
  ['get replicasets'],
  ['get widget absent'],
] as const

test('get, apply, describe, scale, wait and delete', async () => {
  const model = await startCluster({ inMemory: true })
  onTestFinished(model.stop)
  await installCrds(model, [Widget])
  const namespace = `kubectl-${randomBytes(4).toString('hex')}`
  const transcriptOn = (kubeconfig) =>
    commands.map(([command, input, part = /.*/s]) => {
      const flags = [
        `--kubeconfig=${kubeconfig}`,
        `--namespace=${namespace}`,
        `--cache-dir=${model.directory}/cache`,
      ]
      const args = [...flags, ...command.replace('NAMESPACE', namespace).split(' ')]
      const { status, stdout, stderr } = spawnSync(inject('kubectl'), args, { input, encoding: 'utf8' })
      const text = (part.exec(stdout)?.[0] + stderr).replace(/ +(\d+m)?\d+[sm]\b */g, ' AGE ')
      return { command, status, text: text.replace(/Invalid value: ".*": /, '') }
    })
  const real = transcriptOn(inject('kubeconfig'))
  expect(real.filter(({ status }) => status !== 0)).toHaveLength(3)
  expect(transcriptOn(model.kubeconfig)).toEqual(real)
})
