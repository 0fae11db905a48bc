import type { ClusterNode } from '../../../src/testing/index.js'
import { installRoots, rootOf, type Root } from './packages.js'

export const imageOf = (name: Root) => `localhost/${name}:1`

/** Loads images into the node, under the names that `imageOf` gives. They are assembled first if need be. */
export async function loadImages(node: ClusterNode, names: Root[], onProgress?: (line: string) => void) {
  await installRoots(names, onProgress)
  await Promise.all(names.map((name) => node.loadImage({ name: imageOf(name), folder: rootOf(name) })))
}
