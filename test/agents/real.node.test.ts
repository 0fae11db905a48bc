import { execFile } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { fileURLToPath } from 'node:url'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { rulesFor } from 'evenkeel'
import { AgentRun, createAgentControllers } from 'evenkeel/agents'
import { Job, Namespace, PersistentVolumeClaim, Pod, Role, RoleBinding, Secret } from 'evenkeel/kinds'
import { applyManifests, startCluster, whyNoNode } from 'evenkeel/testing'
import { prepareRepositoryDemo } from '../../scripts/demo/repository.js'
import { nodeAddress } from '../../src/testing/node/config.js'
import { runProgram } from '../../src/testing/programs/run.js'
import { startGitServer } from '../notebooks/support/git-server.js'
import { imageOf, loadImages } from '../notebooks/support/images.js'
import { whyNoImages } from '../notebooks/support/packages.js'
import { lacks } from '../support/requires.js'
import { startAgents, workflow } from './support.js'

const examples = fileURLToPath(new URL('../../examples/agents', import.meta.url))

describe.skipIf(lacks(whyNoNode() ?? whyNoImages()))(
  'on a real node, with only the generated permissions',
  () => {
    let cluster
    beforeAll(async () => {
      cluster = await startCluster({ node: true, onProgress() {} })
      await loadImages(cluster.node, ['git'])
    })
    afterAll(() => cluster?.stop())

    async function startOnNode() {
      const agents = await startAgents({ kubeconfig: cluster.kubeconfig, realNode: true, define: false })
      const { client, namespace } = agents
      const metadata = { name: 'controller' }
      await client.create(Role, { metadata, rules: rulesFor(createAgentControllers({ env: {} })) })
      await client.create(RoleBinding, {
        metadata,
        roleRef: { kind: 'Role', ...metadata },
        subjects: [{ kind: 'ServiceAccount', namespace, ...metadata }],
      })
      const kubeconfig = await cluster.kubeconfigFor({ serviceAccount: metadata.name, namespace })
      const restart = () => agents.restart({ gitImage: imageOf('git') }, { kubeconfig })
      await restart()
      const podsOf = (job) => client.list(Pod, { namespace, selector: { 'job-name': job } })
      const cli = (...args) =>
        new Promise((resolve) => {
          const command = ['dist/cli/main.js', ...args, '-n', namespace, '--kubeconfig', cluster.kubeconfig]
          execFile(process.execPath, command, (error, stdout, stderr) =>
            resolve({ exitCode: error?.code ?? 0, stdout, stderr }),
          )
        })
      return {
        ...agents,
        restart,
        crash: () => agents.manager.abort(),
        cli,
        podsOf,
        logOf: async (job) => client.logs((await podsOf(job))[0]),
      }
    }

    test('the example run reads its prompt', async () => {
      const { namespace, reach, logOf, client } = await startOnNode()
      await applyManifests({ kubeconfig: cluster.kubeconfig, namespace }, [
        `${examples}/run.yaml`,
        `${examples}/agent.yaml`,
      ])
      expect((await reach('summarise', 'Succeeded')).status.runner).toEqual({
        status: 'succeeded',
        exitCode: 0,
      })
      expect(await logOf('summarise-job')).toBe(
        'Hello from summarise. My prompt is:\nSummarise the changes on main.',
      )
      await expect
        .poll(async () => (await client.get(Job, 'summarise-job')).spec.ttlSecondsAfterFinished)
        .toBe(600)
    })

    test('a three-step workflow gets past a failing attempt, and its text stays text', async () => {
      const { client, agent, provider, submit, reach, logOf, podsOf, cancel } = await startOnNode()
      const script = `
      test "$STEP" != hang || { trap 'exit 143' TERM; sleep 600 & wait; }
      case $(hostname) in *-step-2-attempt-1-*) exit 9;; esac
      grep '"prompt"' "$AGENT_RUN_SPEC"
      printf '%s\\n' "$1" "$KEY $voice" "$(cat "$CODEX_SYSTEM_PROMPT_PATH") $(cat /keys/key)"
      touch /workspace/writable`
      await client.create(Secret, {
        metadata: { name: 'vault' },
        stringData: { key: 'k3y', voice: 'Whisper.' },
      })
      await provider({
        argsTemplate: ['-ec', script, 'sh', '{{parameters.sly}}'],
        envTemplate: { STEP: '{{parameters.step}}' },
        secretEnv: [{ name: 'KEY', secretName: 'vault', key: 'key' }],
      })
      await agent({ defaults: { systemPromptRef: { kind: 'Secret', name: 'vault', key: 'voice' } } })
      const sly = '$(KEY) $$ `id`; exit 1 $'
      const steps = ['plan', 'build', 'review'].map((name) => ({
        name,
        retries: 1,
        parameters: { step: name },
      }))
      await submit('hung', { parameters: { step: 'hang' } })
      await submit('flow', {
        ...workflow(...steps),
        implementation: { inline: { text: 'Now {{step}}.' } },
        parameters: { sly },
        secrets: ['vault'],
        workload: {
          volumes: [
            { type: 'emptyDir', name: 'work', mountPath: '/workspace' },
            { type: 'secret', name: 'keys', mountPath: '/keys', secretName: 'vault' },
          ],
        },
      })
      await expect.poll(async () => (await podsOf('hung-job'))[0]?.status.phase).toBe('Running')
      await cancel('hung')

      const { status } = await reach('flow', 'Succeeded', { timeout: 300_000 })
      expect(status.workflow.steps.map(({ phase, attempt }) => `${phase} ${attempt}`)).toEqual([
        'Succeeded 1',
        'Succeeded 2',
        'Succeeded 1',
      ])
      expect((await podsOf('flow-step-2-attempt-1'))[0].status.phase).toBe('Failed')
      expect(await logOf('flow-step-2-attempt-2')).toBe(
        `  "prompt": "Now build.",\n${sly}\nk3y Whisper.\nWhisper. k3y\n`,
      )
      await reach('hung', 'Cancelled')
      expect((await podsOf('hung-job')).filter(({ status }) => status.phase === 'Running')).toEqual([])
    })

    test('the example workflow changes a repository and tests it, and a failed step can be resumed', async () => {
      const { client, namespace, reach, cli, untilGone } = await startOnNode()
      const { manifests, server, stop } = await prepareRepositoryDemo(cluster)
      onTestFinished(stop)
      await applyManifests({ kubeconfig: cluster.kubeconfig, namespace }, manifests)
      const { status, spec: pushing } = await reach('fix-and-test', 'Succeeded', { timeout: 300_000 })
      expect(await server.git('project', 'diff', '--name-only', 'main', status.push.commit)).toBe('add.sh')
      const spec = {
        ...pushing,
        workspace: { ...pushing.workspace, git: { ...pushing.workspace.git, push: undefined } },
      }
      expect(status.workspace).toEqual({
        claimName: 'fix-and-test-workspace',
        commit: expect.stringMatching(/^\w{40}$/),
      })
      expect(await cli('agent', 'logs', 'fix-and-test')).toMatchObject({
        stdout: 'Fixed add.sh\nTesting the change to add.sh\n2 + 3 = 5\n',
        stderr: expect.stringMatching(/Step fix, attempt 1[^]*Step test, attempt 1[^]*Succeeded/),
      })

      const { steps } = spec.workflow
      const file = join(cluster.directory, 'run.json')
      const broken = [steps[0], { ...steps[1], outputs: ['never'] }]
      writeFileSync(
        file,
        JSON.stringify({
          apiVersion: AgentRun.apiVersion,
          kind: 'AgentRun',
          metadata: { name: 'broken' },
          spec: { ...spec, workflow: { steps: broken } },
        }),
      )
      expect(await cli('agent', 'run', '-f', file)).toMatchObject({
        exitCode: 1,
        stdout: expect.stringContaining('Fixed add.sh'),
      })
      expect((await cli('why', 'agentrun/broken')).stdout).toMatch(/Next try +none; .*delete the object/)
      const again = await cli('agent', 'run', '--resume', 'broken')
      expect(again).toMatchObject({ exitCode: 1, stdout: 'Testing the change to add.sh\n2 + 3 = 5\n' })
      const alone = await cli(
        'agent',
        'run',
        'coder',
        'Test it.',
        '-p',
        'task=test',
        '--repo',
        spec.workspace.git.url,
      )
      expect(alone).toMatchObject({ exitCode: 1, stdout: 'Testing the change to \n' })
      await client.create(AgentRun, {
        metadata: { name: 'resumed' },
        spec: { ...spec, resumeFrom: { name: 'broken' } },
      })
      await reach('resumed', 'Succeeded', { timeout: 300_000 })
      await client.delete(AgentRun, 'broken')
      await untilGone(AgentRun, 'broken')
      expect((await cli('agent', 'logs', 'resumed')).stdout).toBe('Testing the change to add.sh\n2 + 3 = 5\n')
      expect(
        (await client.get(PersistentVolumeClaim, 'broken-workspace')).metadata.deletionTimestamp,
      ).toBeUndefined()
    })

    const kubectl = (args: string[], input = '') =>
      runProgram(cluster.programs.kubectl, ['--kubeconfig', cluster.kubeconfig, ...args], {
        input: Readable.from([input]),
      })
    const evict = ({ metadata: { name, namespace } }) =>
      kubectl(
        ['create', '--raw', `/api/v1/namespaces/${namespace}/pods/${name}/eviction`, '-f', '-'],
        JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } }),
      )

    test("an agent's branch is pushed once to a private repository, through evictions and crashes, and its token stays in its Secret", async () => {
      const { client, namespace, provider, agent, cli, reach, podsOf, logOf, crash, restart } =
        await startOnNode()
      const token = 'made-up-c0a81f5e93d7'
      const server = await startGitServer({ host: nodeAddress, username: 'bot', password: token })
      onTestFinished(server.stop)
      await server.commit('shop', { price: '1\n' })
      const base = await server.commit('shop', { price: '2\n' })
      await server.git('shop', 'config', 'http.receivepack', 'true')
      // The server takes the push and holds its reply back, for as long as its folder exists.
      const pushes = join(server.folder, 'pushes')
      const hook = `#!/bin/sh\ncat >>${pushes}\nfor _ in $(seq 300); do [ -d ${server.folder} ] && sleep 1; done`
      writeFileSync(join(server.folder, 'shop/.git/hooks/post-receive'), hook, { mode: 0o755 })
      await client.create(Secret, {
        metadata: { name: 'shop-git' },
        stringData: { username: 'bot', token, 'ca.crt': server.ca },
      })
      await client.create(Secret, { metadata: { name: 'model' }, stringData: { MODEL_KEY: 'made-up-key' } })
      const script = `
      env; cat .git/config ../.gitconfig; ls /evenkeel-* || true
      if [ "$(cat price)" = 2 ]; then
        echo 3 >price; git commit -qam 'Raise the price'
        sh -c 'trap "sleep 1; echo saved >notes; exit" TERM; (echo committed; exec sleep 600) & wait' | cat
      fi
      test -n "$MODEL_KEY"; chmod 600 notes
      echo '{"outputs": {"price": 3}}' >/workspace/.agent/status.json`
      await provider({ argsTemplate: ['-ec', script], workload: { image: imageOf('git') } })
      await agent({
        defaults: { systemPrompt: 'Be brief.', retryLimit: 1 },
        security: { allowedSecrets: ['shop-git', 'model'] },
      })
      const url = `https://${await cluster.node.expose(server.port)}/shop`
      const flags = `--name raise --repo ${url} --git-credentials shop-git --secret model --push agent/raise`
      const command = cli('agent', 'run', 'helper', 'Raise it.', ...flags.split(' '))

      await expect.poll(() => logOf('raise-job').catch(String), { timeout: 180_000 }).toContain('committed')
      await crash()
      await evict((await podsOf('raise-job'))[0])
      await restart()
      const pushOrStatus = async () =>
        existsSync(pushes) || (await client.get(AgentRun, 'raise')).status.message
      await expect.poll(pushOrStatus, { timeout: 180_000 }).toBe(true)
      await crash()
      await evict((await podsOf('raise-push'))[0])
      await restart()

      const { status } = await reach('raise', 'Succeeded', { timeout: 180_000 })
      const commit = await server.git('shop', 'rev-parse', 'agent/raise')
      expect(status).toMatchObject({ disruptions: 1, workspace: { commit: base }, push: { commit } })
      expect(readFileSync(pushes, 'utf8')).toBe(`${'0'.repeat(40)} ${commit} refs/heads/agent/raise\n`)
      expect(await server.git('shop', 'log', '--format=%an: %s', 'main..agent/raise')).toBe(
        'helper: Add the changes of agent run raise\nhelper: Raise the price',
      )
      expect(await server.git('shop', 'show', 'agent/raise:notes')).toBe('saved')
      const printed = await command
      expect(printed).toMatchObject({
        exitCode: 0,
        stderr: expect.stringContaining(`Output price: 3\nCommit: ${commit}\n`),
      })

      const kinds = (await kubectl(['api-resources', '--verbs=list', '-oname'])).trim().split('\n')
      const { items } = JSON.parse(await kubectl(['get', kinds.join(), '--all-namespaces', '-ojson']))
      const logs = await kubectl(['logs', '-n', namespace, '-l', 'job-name', '--all-containers', '--tail=-1'])
      expect(logs).toContain(`Pushed ${commit}`)
      const holdsToken = (value) =>
        [token, btoa(token), btoa(`bot:${token}`)].some((form) => JSON.stringify(value).includes(form))
      expect([...items, logs, printed].filter(holdsToken)).toMatchObject([
        { kind: 'Secret', metadata: { name: 'shop-git' } },
      ])
    })

    test("a user other than root works in a restricted namespace, with the image's files, git and a long report", async () => {
      const { client, namespace, provider, agent, submit, reach, cli, podsOf } = await startOnNode()
      await client.patch(Namespace, namespace, {
        metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
      })
      const folder = join(cluster.directory, 'image')
      mkdirSync(join(folder, 'workspace'), { recursive: true })
      writeFileSync(join(folder, 'workspace/baked'), 'from the image\n')
      await cluster.node.loadImage({ name: 'localhost/baked:1', folder, busybox: true })
      const { manifests, server, stop } = await prepareRepositoryDemo(cluster)
      onTestFinished(stop)
      const script = `
      mkdir /workspace/mine
      cat /workspace/baked 2>/dev/null || git log --format=%s
      printf '{"error":"%s","status":"failed"}' "$(head -c 50000 /dev/zero | tr '\\0' x)" >/workspace/.agent/draft
      mv /workspace/.agent/draft /workspace/.agent/status.json`
      await provider({ argsTemplate: ['-ec', script], workload: { image: 'localhost/baked:1' } })
      await agent()
      const config = {
        podSecurityContext: {
          runAsNonRoot: true,
          runAsUser: 1234,
          seccompProfile: { type: 'RuntimeDefault' },
        },
        securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
        podLabels: { 'sidecar.example.com/inject': 'false' },
        podAnnotations: { 'example.com/team': 'tools' },
      }
      const runtime = { type: 'job', config }
      const git = { ...manifests.at(-1).spec.workspace.git, push: undefined }
      await submit('baked', { runtime })
      await submit('cloned', { runtime, workspace: { git }, workload: { image: imageOf('git') } })
      await submit('no-branch', { runtime, workspace: { git: { ...git, ref: 'nope' } } })
      await provider({ argsTemplate: ['-c', 'umask 077; echo private >mine'] }, 'writer')
      await agent({ providerRef: { name: 'writer' } }, 'writer')
      await submit('pushed', {
        runtime,
        agentRef: { name: 'writer' },
        workspace: { git: { ...git, push: 'mine' } },
      })
      for (const [name, printed] of [
        ['baked', 'from the image\n'],
        ['cloned', 'Change files\n'],
      ]) {
        expect((await reach(name, 'RunnerFailed')).status.runner.error).toMatch(/^x+ … \[cut\] … x+$/)
        expect((await cli('agent', 'logs', name)).stdout).toBe(printed)
      }
      expect((await reach('no-branch', 'CloneFailed')).status.message).toContain(
        "couldn't find remote ref nope",
      )
      await reach('pushed', 'Succeeded', { timeout: 180_000 })
      expect(await server.git('project', 'show', 'mine:mine')).toBe('private')
      expect((await podsOf('baked-job'))[0].metadata).toMatchObject({
        labels: config.podLabels,
        annotations: config.podAnnotations,
      })
    })

    test("root replaces the report by a rename, and an image's own user writes it in place", async () => {
      const { provider, agent, submit, reach } = await startOnNode()
      await cluster.node.loadImage({ name: 'localhost/own-user:1', folder: [], busybox: true, user: '1234' })
      const script = `
      cd /workspace/.agent
      report='{"status":"failed","error":"from user %s"}'
      if [ $(id -u) = 0 ]; then printf "$report" 0 >draft; mv draft status.json
      else printf "$report" $(id -u) >status.json; fi`
      await provider({ argsTemplate: ['-ec', script] })
      await agent()
      await submit('root')
      await submit('user', { workload: { image: 'localhost/own-user:1' } })
      expect((await reach('root', 'RunnerFailed')).status.runner.error).toBe('from user 0')
      expect((await reach('user', 'RunnerFailed')).status.runner.error).toBe('from user 1234')
    })

    test('the command follows a run, a missing Secret is named, and a program needs no shell', async () => {
      const { client, provider, agent, submit, reach, cli, clock } = await startOnNode()
      await client.create(Secret, { metadata: { name: 'vault' }, stringData: { key: 'swordfish' } })
      await provider({
        argsTemplate: [
          '-c',
          'echo "$1 $KEY"; echo; sleep 2; printf end; exit "$2"',
          'sh',
          '{{prompt}}',
          '{{parameters.code}}',
        ],
        secretEnv: [{ name: 'KEY', secretName: 'vault', key: 'key' }],
      })
      await agent()
      const [good, bad] = await Promise.all(
        [0, 4].map((code) => cli('agent', 'run', 'helper', 'Hello', '-p', `code=${code}`)),
      )
      expect(good).toMatchObject({ exitCode: 0, stdout: 'Hello ***\n\nend\n' })
      expect(bad).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('exit code 4') })

      await provider({
        binary: '/bin/cp',
        argsTemplate: ['/report', '/workspace/.agent/status.json'],
        inputFiles: [{ path: '/report', content: '{"status":"failed"}' }],
      })
      await submit('plain')
      await submit('stuck', {
        workload: { volumes: [{ type: 'secret', name: 'v', mountPath: '/v', secretName: 'absent' }] },
      })
      await reach('plain', 'RunnerFailed')
      const message = () =>
        clock.advance('1s').then(async () => (await client.get(AgentRun, 'stuck')).status.message)
      await expect.poll(message, { interval: 200 }).toContain('secret "absent" not found')
    })
  },
)
