import { parse } from 'shell-quote'
import { messageOf, UsageError } from '../../../base/usage-error.js'

/** Splits a command line as a shell would. It may use only these variables, and nothing that needs a shell. */
export function wordsOf(line: string, variables: Readonly<Record<string, string>>): [string, ...string[]] {
  const valueOf = (name: string): string => {
    const value = name === '' ? '$' : variables[name]
    if (typeof value === 'string') return value
    throw new Error(`it has $${name}, and the program gets only ${Object.keys(variables).join(', ')}`)
  }
  try {
    const [program, ...args] = parse(line, valueOf).map((entry) => {
      if (typeof entry === 'string') return entry
      if ('pattern' in entry) return entry.pattern
      throw new Error(`it has "${'op' in entry ? entry.op : '#'}", and no shell runs it`)
    })
    if (!program) throw new Error('it is empty')
    if (/^\w+=/.test(program)) throw new Error(`it starts with a variable. Write "env" before that`)
    return [program, ...args]
  } catch (error) {
    throw new UsageError(
      `Cannot run the command, since ${messageOf(error)}. Give a program and its arguments, or put the line in a script.`,
    )
  }
}
