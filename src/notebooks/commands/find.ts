import { readdirSync, statSync } from 'node:fs'
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path'
import { UsageError } from '../../base/usage-error.js'

export interface Found {
  /** Whether a folder or several paths were given. It does not depend on how many notebooks there are today. */
  isMany: boolean
  /** `name` is the path from the deepest folder that holds all the given paths. */
  notebooks: { file: string; name: string }[]
}

/** Hidden folders hold Jupyter's checkpoints, and the other two hold other people's notebooks. */
const notSearched = /^\.|^(node_modules|site-packages)$/

const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false

function holds(folder: string, path: string): boolean {
  const way = relative(folder, path)
  return way.split(sep)[0] !== '..' && !isAbsolute(way)
}

/** The given files, and the notebooks under the given folders, except those under `ignoredFolders`. */
export function findNotebooks(paths: readonly string[], ignoredFolders: readonly string[]): Found {
  const ignored = new Set(ignoredFolders.map((folder) => resolve(folder)))
  const search = (folder: string): string[] =>
    readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
      const path = join(folder, entry.name)
      if (notSearched.test(entry.name) || ignored.has(resolve(path))) return []
      return entry.isDirectory() ? search(path) : /\.ipynb$/i.test(entry.name) ? [path] : []
    })

  const files = paths.flatMap((path) => {
    const found = isFolder(path) ? search(path).sort() : [path]
    if (found.length === 0) throw new UsageError(`The folder ${path} holds no .ipynb file. Check the path.`)
    return found
  })
  const folders = paths.map((path) => resolve(isFolder(path) ? path : dirname(path)))
  let [root = ''] = folders
  while (root !== dirname(root) && !folders.every((folder) => holds(root, folder))) root = dirname(root)
  const byName = new Map(files.map((file) => [relative(root, file), file]))
  return {
    isMany: paths.length > 1 || paths.some(isFolder),
    notebooks: [...byName].map(([name, file]) => ({ file, name })),
  }
}
