import { readFileSync } from 'node:fs'

export type ScriptName = 'fetch' | 'clone' | 'pack' | 'push'

const scripts = new Map<ScriptName, string>()

const read = (name: string): string => readFileSync(new URL(`scripts/${name}.sh`, import.meta.url), 'utf8')

/** A whole script. Every pod that runs it holds a copy, so its comments are left out. */
export function scriptText(name: ScriptName): string {
  const text = scripts.get(name) ?? (read('common') + read(name)).replace(/^ *#.*\n/gm, '')
  scripts.set(name, text)
  return text
}
