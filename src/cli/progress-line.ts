export interface ProgressLine {
  show: (message: string, count?: { done: number; total: number }) => void
  end: () => void
}

const barWidth = 20

/** Writes to stderr. On a terminal, each line replaces the one before, and has a bar if there is a count. */
export function progressLine(): ProgressLine {
  const { stderr } = process
  const erase = '\r\x1b[K'
  return {
    show(message, count) {
      if (!stderr.isTTY) return void stderr.write(`${message}\n`)
      const bar = count ? `${'█'.repeat((barWidth * count.done) / count.total).padEnd(barWidth, '░')} ` : ''
      stderr.write(erase + (bar + message).slice(0, stderr.columns - 1))
    },
    end: () => void (stderr.isTTY && stderr.write(erase)),
  }
}
