// What the runner does only in a pod.
import { validateNotebook } from 'evenkeel/notebooks'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { describe, expect, test } from 'vitest'
import { comparisonConfig } from '../../src/notebooks/resources/spec.js'
import { runnerFolder } from '../../src/notebooks/runner/assets.js'
import { parseReport } from '../../src/notebooks/runner/report.js'
import { runProgram } from '../../src/testing/programs/run.js'
import { lacks } from '../support/requires.js'
import { notebook } from './support/documents.js'
import { env, folder, save } from './support/local.js'
import { python, wheels, whyNoPython } from './support/python.js'

async function inPod(cells, variables = {}) {
  const request = {
    ...{ notebook: save(notebook(cells)), rules: comparisonConfig.parse({}), checks: { allowErrors: true } },
    ...{ logCells: true, logNotebook: true, secretVariables: Object.keys(variables) },
  }
  const log = await runProgram(python, ['-B', runnerFolder, JSON.stringify(request)], {
    env: { ...env, ...variables },
  })
  const packed = [...log.matchAll(/^executed-notebook: (.*)/gm)].map(([, line]) => line).join('')
  return {
    size: Buffer.byteLength(log),
    log: log.replace(/^executed-notebook: .*\n/gm, ''),
    report: parseReport(log.trimEnd().split('\n').at(-1)),
    executed: JSON.parse(gunzipSync(Buffer.from(packed, 'base64')).toString()),
  }
}

describe.skipIf(lacks(whyNoPython()))('the runner', { timeout: 240_000 }, () => {
  test('in a pod, installs nbclient if it is missing and masks secrets', async () => {
    const [bare, secrets] = [join(folder, 'bare'), join(folder, 'secrets')]
    mkdirSync(secrets)
    writeFileSync(join(secrets, 'key'), 'from-a-file\n')
    await runProgram(python, ['-m', 'venv', '--without-pip', bare])
    const file = save(notebook(['import os; print(os.environ["TOKEN"], "and", "from-a-file")']))
    expect(await validateNotebook(file, { env: { PATH: join(bare, 'bin') } })).toMatchObject({
      outcome: 'error',
      message: expect.stringContaining('pip install nbclient ipykernel'),
    })

    const pip = await runProgram(python, ['-c', 'import pip; print(pip.__path__[0], end="")'])
    await runProgram('ln', ['-s', pip, join(bare, 'pip')])
    const rules = comparisonConfig.parse({})
    const request = {
      notebook: file,
      rules,
      install: true,
      secretVariables: ['TOKEN'],
      secretFolders: [secrets],
    }
    const output = await runProgram(
      join(bare, 'bin/python3'),
      ['-B', runnerFolder, JSON.stringify(request)],
      {
        env: {
          TMPDIR: folder,
          PYTHONPATH: bare,
          PIP_NO_INDEX: '1',
          PIP_FIND_LINKS: wheels,
          TOKEN: 'from-env',
        },
      },
    )
    expect(parseReport(output.trim().split('\n').at(-1)!)?.results[0].output).toBe('*** and ***\n')
  })

  test('masks a secret however it is quoted or cut, in the report, the log and the notebook', async () => {
    const cells = [
      'import html, json, os, sys, urllib.parse; key = os.environ["KEY"]; key',
      'float(key)',
      'print([key], ascii(key), key.encode(), json.dumps(key), json.dumps(key, ensure_ascii=False))',
      'json.dumps({"key": key})',
      'display({"text/html": html.escape(key), "application/json": {key: [key]}}, raw=True)',
      'print(urllib.parse.quote_plus(key))',
      'print(key[:12], end="", flush=True); print("!", file=sys.stderr, flush=True); print(key[12:])',
    ]
    const { log, report, executed } = await inPod(cells, { KEY: `zebra7\\'"<é\t/&quagga9` })
    expect(log + JSON.stringify(executed)).not.toMatch(/zebra7|quagga9/)
    expect(log).toContain("  ValueError: could not convert string to float: '***'\n")
    expect(report.results[0].output).toBe("'***'\n")
    expect(executed.cells[4].outputs[0].data).toEqual({
      'text/html': ['***'],
      'application/json': { '***': ['***'] },
    })
  })

  test("leaves out the widgets' state if that is what does not fit in the log", async () => {
    const cells = [
      'import ipywidgets, os; big = ipywidgets.Image(value=os.urandom(6_000_000)); print("kept")',
    ]
    const { report, executed } = await inPod(cells)
    expect(report.loggedNotebook.outputsLeftOut).toBe(1)
    expect(executed.metadata).not.toHaveProperty('widgets')
    expect(executed.cells[0].outputs).toMatchObject([{ text: ['kept\n'] }])
  })

  test("keeps its log under the kubelet's 10 MiB, and leaves out only the largest outputs", async () => {
    const image = (bytes) =>
      `display({"image/png": base64.b64encode(os.urandom(${bytes})).decode()}, raw=True)`
    const cells = ['import base64, os; print("line\\n" * 3_000_000)', image(4e6), image(6e6), image(100)]
    const { size, log, report, executed } = await inPod(cells)
    expect(size + 100 * log.split('\n').length).toBeLessThan(10 * 2 ** 20)
    expect(log).toContain('The log has reached its limit')
    expect(report.loggedNotebook.outputsLeftOut).toBe(1)
    expect(executed.cells.map(({ outputs: [{ name, data }] }) => name ?? Object.keys(data)[0])).toEqual([
      'stdout',
      'image/png',
      'stderr',
      'image/png',
    ])
  })
})
