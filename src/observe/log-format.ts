import { styleText } from 'node:util'

const colours = { debug: 'gray', info: 'green', warn: 'yellow', error: 'red' } as const

interface LogLine extends Record<string, unknown> {
  level: keyof typeof colours
  time: string
  msg?: string
}

/** Replaces control characters, so that text from a cluster cannot move the cursor or forge a line. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}+/gu, ' ')
}

/** Turns one of our JSON log lines into a line for people. */
export function formatLogLine(json: string, coloured: boolean): string {
  const { level, time, msg = '', ...fields } = JSON.parse(json) as LogLine
  const paint = (colour: (typeof colours)[keyof typeof colours], text: string): string =>
    coloured ? styleText(colour, text, { stream: process.stderr }) : text
  const pairs = Object.entries(fields).map(
    ([name, value]) =>
      ` ${name}=${typeof value === 'string' && /^[\w./:-]+$/.test(value) ? value : JSON.stringify(value)}`,
  )
  const label = paint(colours[level], level.toUpperCase().padEnd(5))
  return `${paint('gray', time.slice(11, 23))} ${label} ${printable(msg)}${paint('gray', printable(pairs.join('')))}\n`
}
