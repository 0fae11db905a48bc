import { readFileSync } from 'node:fs'

let script: string | undefined

/** The text of fetch.sh. Every pod that clones holds a copy, so its comments are left out. */
export const fetchScript = (): string =>
  (script ??= readFileSync(new URL('fetch.sh', import.meta.url), 'utf8').replace(/^ *#.*\n/gm, ''))
