/**
 * The end of a program's output, short enough for a message. A long line keeps both ends, since either may have the cause.
 *
 * @example
 * return { failed: `The migration failed: ${lastLines(log)}` }
 */
export function lastLines(output: string): string {
  const lines = output.split('\n').filter((line) => line.trim() !== '')
  return lines
    .slice(-8)
    .map((line) =>
      line
        .trim()
        .replace(/^(.{250}).{4,}(.{200})$/s, '$1 … $2')
        .toWellFormed(),
    )
    .join('\n')
}
