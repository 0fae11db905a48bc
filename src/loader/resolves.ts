import { createRequire } from 'node:module'

/** Whether the project of a file has installed a package. */
export function resolves(name: string, from: string): boolean {
  try {
    createRequire(from).resolve(name)
    return true
  } catch {
    return false
  }
}
