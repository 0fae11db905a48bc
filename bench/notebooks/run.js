// Times `evenkeel notebook validate` beside nbval and nbmake, and on ten and a hundred times the input.
// Usage: npm run build && node bench/notebooks/run.js [ROUNDS]
import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { availableParallelism, tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'

/** @param {string} relative */
const path = (relative) => fileURLToPath(new URL(`../../${relative}`, import.meta.url))
const rounds = Math.min(Number(process.argv[2] ?? 5), 20)
const venv = path('.cache/notebook-bench')
const cwd = mkdtempSync(join(tmpdir(), 'evenkeel-notebook-bench-'))
// pytest is slower if it cannot keep its plug-ins' bytecode.
const env = {
  ...process.env,
  PYTHONDONTWRITEBYTECODE: '',
  PATH: join(venv, 'bin') + delimiter + process.env.PATH,
}
const validate = [process.execPath, path('dist/cli/main.js'), 'notebook', 'validate']

if (!existsSync(join(venv, 'bin/pytest'))) {
  execFileSync('python3', ['-m', 'venv', venv])
  execFileSync('pip', ['install', '--quiet', 'nbval', 'nbmake', 'pytest-xdist', 'ipykernel'], { env })
}

/** Each cell prints `lines` lines. The saved ones differ by rounding if `noisy`, so that every number is compared.
 * @param {string} name @param {number} cellCount @param {number} lines */
function writeNotebook(name, cellCount, lines, noisy = false) {
  const cells = Array.from({ length: cellCount }, (_, at) => ({
    cell_type: 'code',
    metadata: {},
    execution_count: at + 1,
    source: `print("".join(f"cell ${at}, row {n}: 0.5\\n" for n in range(${lines})), end="")`,
    outputs: [
      {
        output_type: 'stream',
        name: 'stdout',
        text: Array.from({ length: lines }, (_, n) => `cell ${at}, row ${n}: ${noisy ? 0.500001 : 0.5}\n`),
      },
    ],
  }))
  const metadata = { kernelspec: { name: 'python3', display_name: 'Python 3', language: 'python' } }
  writeFileSync(join(cwd, name), JSON.stringify({ nbformat: 4, nbformat_minor: 4, metadata, cells }))
}

// Python can report the peak memory of a program's largest process, and Node.js cannot.
const timer = `import resource, subprocess, sys, time
started = time.monotonic()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)`

/** Takes the commands in turn, so that a change in the machine's speed meets them all. It throws if one fails.
 * @param {Record<string, string[]>} commands */
function compare(commands) {
  const samples = Array.from({ length: rounds }, () =>
    Object.values(commands).map((command) =>
      execFileSync('python3', ['-c', timer, ...command], { cwd, env, encoding: 'utf8' })
        .split(' ')
        .map(Number),
    ),
  )
  /** @param {number} at @param {number} column */
  const sorted = (at, column) => samples.map((round) => round[at]?.[column] ?? NaN).sort((a, b) => a - b)
  /** @param {number[]} values */
  const median = (values) => values[values.length >> 1] ?? NaN
  const rows = Object.keys(commands).map((name, at) => {
    const seconds = sorted(at, 0).map((value) => Number(value.toFixed(2)))
    const range = `${seconds[0]} to ${seconds.at(-1)}`
    return [
      name,
      { 'median s': median(seconds), range, 'largest process, MB': Math.round(median(sorted(at, 1))) },
    ]
  })
  console.table(Object.fromEntries(rows))
}

try {
  mkdirSync(join(cwd, 'small'))
  for (let at = 0; at < 20; at++) writeNotebook(`small/${at}.ipynb`, 5, 3)
  const parallel = `--numprocesses=${availableParallelism()}`
  compare({
    evenkeel: [...validate, 'small', '--saved-outputs'],
    nbval: ['pytest', '--nbval', parallel, '--dist=loadscope', 'small'],
    nbmake: ['pytest', '--nbmake', parallel, 'small'],
  })

  const sizes = [30, 300, 3000].map((cellCount) => {
    writeNotebook(`${cellCount}.ipynb`, cellCount, 200, true)
    const reports = ['--output', 'out.ipynb', '--html', 'out.html']
    return [`${cellCount} cells`, [...validate, `${cellCount}.ipynb`, '--saved-outputs', ...reports]]
  })
  compare(Object.fromEntries(sizes))
} finally {
  rmSync(cwd, { recursive: true })
}
