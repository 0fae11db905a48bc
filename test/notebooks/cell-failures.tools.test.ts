// What fails a cell besides its own exception.
import { describe, expect, test } from 'vitest'
import { lacks } from '../support/requires.js'
import { code } from './support/documents.js'
import { run, statuses } from './support/local.js'
import { whyNoPython } from './support/python.js'

const tagged = (source: string) => code(source, { tags: ['raises-exception'] })
const withNbmake = (source: string, nbmake: object, tags?: string[]) => ({
  ...code(source),
  metadata: { nbmake, tags },
})

describe.skipIf(lacks(whyNoPython()))('a cell', () => {
  describe('with a shell command', () => {
    test('fails where the command does, and its message does not show the values in it', async () => {
      const report = await run([
        'key = "hunt" + "er2"',
        '!test {key} = no || exit 4\nprint("af" + "ter")',
        '1',
      ])
      expect(statuses(report)).toEqual(['Success', 'Failure', 'Skipped'])
      expect(report.message).toBe('Cell 1 failed: ShellCommandError: The command ended with exit code 4.')
      expect(JSON.stringify(report)).not.toMatch(/hunter2|after/)
    })

    test('raises in each form that runs one', async () => {
      const forms = {
        '!exit 3\n!true': 'exit code 3.',
        'lines = !echo no such table >&2; exit 5': 'exit code 5. no such table',
        '!!exit 6': 'exit code 6.',
        '%sx exit 7': 'exit code 7.',
        '%%sx\nexit 8': 'exit code 8.',
        '%%bash\nexit 9': 'exit status 9',
        '%ls no-such-folder': 'exit code 2.',
        '%pip no-such-command': 'exit code 1.',
        '%%capture\n!exit 10': 'exit code 10.',
        '%time !exit 11': 'exit code 11.',
        '!exit 255': 'exit code 255.',
      }
      const report = await run(Object.keys(forms).map(tagged), { strictMode: true, failOnStderr: false })
      expect(report.outcome, report.message).toBe('passed')
      expect(report.results.map(({ output }) => output)).toEqual(
        Object.values(forms).map((ending) => expect.stringContaining(ending)),
      )
    })

    test('is otherwise as in Jupyter, and can handle the failure', async () => {
      const report = await run([
        'print([name for name in dir() if "ommand" in name or name == "install"], len(In))',
        'def greet(who):\n  !echo hi {who}\n  said = !echo $who; echo b >&2; echo c\n  return said\ngreet("a")',
        '!false || true\n_exit_code',
        'import subprocess\ntry:\n  !exit 3\nexcept subprocess.CalledProcessError as error: print(error.returncode, _exit_code)',
        '%%bash --no-raise-error\nexit 1',
      ])
      expect(report.results.map(({ output }) => output)).toEqual([
        '[] 2\n',
        "hi a\n['a', 'b', 'c']\n",
        '0\n',
        '3 3\n',
        undefined,
      ])
      expect(report.outcome).toBe('passed')
    })
  })

  test.each([
    [{}, tagged('1'), 'ValidationComplete'],
    [{ strictMode: true }, tagged('1'), 'CellDidNotRaise'],
    [{ strictMode: true, allowErrors: true }, '# NBVAL_RAISES_EXCEPTION\n1', 'CellDidNotRaise'],
    [{ strictMode: true, allowErrors: true }, '1', 'ValidationComplete'],
  ])('that raises nothing, with %j and as %j, gives %s', async (checks, cell, reason) => {
    expect(await run([cell], checks)).toMatchObject({ reason })
  })

  describe("with nbmake's metadata", () => {
    test('gets its mocks as literals, and then its post_cell_execute, and neither shows', async () => {
      const mock = { epochs: 2, label: "it's\n\\n", 'settings["grid"]': [true, null] }
      const lines = ['if epochs == 2:', '    checked = True; print("hidden")']
      const report = await run([
        withNbmake('epochs, settings = 500, {}; print(epochs)', { mock, post_cell_execute: lines }),
        withNbmake('1 / 0', { mock: { epochs: 3 }, post_cell_execute: ['assert 0'] }, ['raises-exception']),
        withNbmake('1', { mock: { epochs: 4 } }, ['skip-execution']),
        'print([epochs, label, settings, checked], len(In))',
      ])
      expect(report.results[0].output).toBe('500\n')
      expect(report.results[3].output).toBe(`[2, "it's\\n\\\\n", {'grid': [True, None]}, True] 4\n`)
    })

    test.each([
      [
        { post_cell_execute: ['assert depth > 9, "shallow"'] },
        'in its post_cell_execute, AssertionError: shallow',
      ],
      [{ post_cell_execute: 'import ipywidgets\nwith ipywidgets.Output(): {}[1]' }, 'KeyError: 1'],
      [{ post_cell_execute: ['import os; os._exit(1)'] }, 'in its post_cell_execute, the kernel died'],
      [{ mock: { 'unknown.depth': 1 } }, 'in its mock, NameError'],
    ])('fails by %j, even if errors are allowed', async (nbmake, cause) => {
      const report = await run([withNbmake('depth = 3', nbmake), '1'], { allowErrors: true })
      expect(statuses(report)).toEqual(['Failure', 'Skipped'])
      expect(report.message).toContain(cause)
    })

    test("has the cell's timeout for it", async () => {
      const cell = withNbmake('', { post_cell_execute: ['import time; time.sleep(3600)'] })
      expect(await run([cell], { cellTimeout: '1s' })).toMatchObject({ reason: 'CellTimeout' })
    })

    test.each([{ mock: ['a'] }, { post_cell_execute: [1] }])('is refused if that is %j', async (nbmake) => {
      expect(await run([withNbmake('1', nbmake)])).toMatchObject({
        reason: 'InvalidNotebook',
        message: expect.stringMatching(/cell 0 .*metadata\.nbmake/),
      })
    })
  })
})
