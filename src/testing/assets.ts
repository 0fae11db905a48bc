import { fileURLToPath } from 'node:url'

/** The path of a script that the kit runs as a process of its own. */
export const asset = (name: string): string =>
  fileURLToPath(new URL(`../../assets/testing/${name}`, import.meta.url))
