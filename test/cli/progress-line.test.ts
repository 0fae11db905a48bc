import { expect, onTestFinished, test, vi } from 'vitest'
import { progressLine } from '../../src/cli/progress-line.js'

test.for([
  [true, `\r\x1b[K${'█'.repeat(6)}${'░'.repeat(14)} Run 1 of`],
  [false, 'Run 1 of 3: restart:0\n'],
])('only a terminal gets a bar, which is cut to its width (%s)', ([isTTY, line]) => {
  const write = vi.fn()
  const stderr = vi.spyOn(process, 'stderr', 'get').mockReturnValue({ isTTY, columns: 30, write })
  onTestFinished(() => stderr.mockRestore())
  progressLine().show('Run 1 of 3: restart:0', { done: 1, total: 3 })
  expect(write.mock.calls).toEqual([[line]])
})
