export interface ProgressLine {
  show: (message: string) => void
  end: () => void
}

/** Writes to stderr. On a terminal, each line replaces the one before. */
export function progressLine(): ProgressLine {
  const { stderr } = process
  const erase = '\r\x1b[K'
  return {
    show: (message) =>
      void stderr.write(stderr.isTTY ? erase + message.slice(0, stderr.columns - 1) : `${message}\n`),
    end: () => void (stderr.isTTY && stderr.write(erase)),
  }
}
