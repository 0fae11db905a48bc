import type { Masker } from './masking.js'
import { linesOf } from './pod-log.js'

/** Enough of the text before a line to find a value that starts there. */
export const contextLength = 1024

/** Masks lines that follow other text, in which a wrapped value may have started. */
export const maskAfter = (context: string, lines: string[], masker: Masker): string[] =>
  lines.length > 0
    ? masker
        .mask([context, ...lines].join('\n'))
        .split('\n')
        .slice(-lines.length)
    : []

/** The last whole lines that fit, masked, or the end of one line that does not. Only they are searched. */
export function tailOf(printed: string, bytes: number, masker: Masker): { log: string; notices: string[] } {
  const lines = linesOf(printed)
  const start = Math.min(firstThatFits(lines, bytes), lines.length - 1)
  const context = lines.slice(Math.max(0, start - contextLength), start).join('\n')
  // Masking comes before a cut within a line, since no mask fits half a secret.
  const masked = maskAfter(context.slice(-contextLength), lines.slice(start), masker)
  const skipped = Math.min(firstThatFits(masked, bytes), masked.length - 1)
  const whole = Buffer.from(masked.slice(skipped).join('\n'))
  const log = whole.subarray(-bytes).toString()
  const lost = lines.slice(0, Math.max(0, start + skipped))
  const lostBytes = lost.reduce((sum, line) => sum + sizeOf(line), Math.max(0, whole.length - bytes))
  const amount = `${lost.length} of ${lines.length} lines, ${lostBytes} bytes`
  return {
    log: printed && `${log}\n`,
    notices: lostBytes > 0 ? [`Earlier output was not kept: ${amount}.`] : [],
  }
}

const sizeOf = (line: string): number => Buffer.byteLength(line) + 1

function firstThatFits(lines: string[], bytes: number): number {
  let room = bytes
  return lines.findLastIndex((line) => (room -= sizeOf(line)) < 0) + 1
}
