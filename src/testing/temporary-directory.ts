import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { resolve } from 'node:path'

const directories = new Set<string>()
const removeDirectories = () => directories.forEach(removeDirectory)

/** A directory that only this user can read. It goes when the process exits, if not before. */
export function temporaryDirectory(prefix: string): string {
  const directory = mkdtempSync(resolve(tmpdir(), prefix))
  if (directories.size === 0) process.on('exit', removeDirectories)
  directories.add(directory)
  return directory
}

export function removeDirectory(directory: string): void {
  rmSync(directory, { recursive: true, force: true })
  directories.delete(directory)
  if (directories.size === 0) process.off('exit', removeDirectories)
}
