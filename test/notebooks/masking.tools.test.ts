import { mkdtempSync } from 'node:fs'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { describe, expect, test } from 'vitest'
import { runnerFolder } from '../../src/notebooks/runner/assets.js'
import { runProgram } from '../../src/testing/programs/run.js'
import { maskingVectors, randomVectors } from '../support/masking-vectors.js'
import { lacks } from '../support/requires.js'
import { folder } from './support/local.js'
import { python, whyNoPython } from './support/python.js'

const inRunner = (script, input = '') =>
  runProgram(python, ['-B', '-c', script, mkdtempSync(join(folder, 'secret-'))], {
    env: { PYTHONPATH: runnerFolder },
    input: Readable.from([input]),
  })

describe.skipIf(lacks(whyNoPython()))("the runner's masking", () => {
  test('gives the same results as that of agents', async () => {
    const vectors = [...maskingVectors, ...randomVectors]
    const script = `
import json, sys
from masking import Masker
for vector in json.load(sys.stdin.buffer):
    masker = Masker([], [])
    for key, value in vector["data"].items():
        masker.search.add(key, value.encode())
    print(json.dumps(masker.plain(vector["text"])))`
    const lines = (await inRunner(script, JSON.stringify(vectors))).trimEnd().split('\n')
    expect(lines.map((line, at) => [vectors[at].name, JSON.parse(line)])).toEqual(
      vectors.map(({ name, masked }) => [name, masked]),
    )
  })

  test('knows each value that a file or its variable has had, also when it is printed in two lines', async () => {
    const script = `
import os, pathlib, sys, time
from cell_log import CellLog
from masking import Masker
file = pathlib.Path(sys.argv[1], "TOKEN")
def rotate(value):
    file.with_name("new").write_text(value)
    file.with_name("new").replace(file)
rotate("first-value")
os.environ["TOKEN"] = "in-the-variable"
masker = Masker([], [sys.argv[1]])
rotate("second-value")
while masker.mounts.unread.qsize() < 2:
    time.sleep(0.05)
rotate("third-value")
log = CellLog(masker, with_output=True)
for text in ["first-value, in-the-variable, third-value\\n", "(second\\n", "-value)\\n"]:
    log.output({"output_type": "stream", "name": "stdout", "text": text})`
    expect(await inRunner(script)).toBe('  ***, ***, ***\n  (***\n  ***)\n')
  })
})
