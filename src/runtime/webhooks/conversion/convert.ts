import type { z } from 'zod'
import { canonicalJson } from '../../../kube/json-text.js'
import { clone, equal, isFields, own, type Fields } from '../../../kube/json.js'
import type { ObjectMeta } from '../../../kube/kind.js'
import { parseExactly } from '../../../resource/parse-exactly.js'
import type { Resource } from '../../../resource/resource-types.js'
import { explainTooLarge, readLostFields, tooLarge, withLostFields } from './annotation.js'
import { IssueTree } from './issue-tree.js'
import { lossBetween, restore, type Loss, type Path } from './lost-fields.js'
import {
  parts,
  runConverter,
  servedVersions,
  shaped,
  type Content,
  type ServedVersion,
} from './served-version.js'

/** An object of any version. In a server-side apply it may lack any field. */
export type Convertible = Content & { apiVersion: string; kind: string; metadata?: Partial<ObjectMeta> }

export type Convert = (object: Convertible, apiVersion: string) => Convertible

/** Converts between any two versions of a resource, through the stored one. */
export function converterFor(resource: Resource): Convert {
  const versions = servedVersions(resource)
  const [stored] = versions
  function find(apiVersion: string): ServedVersion {
    const found = versions.find(({ name }) => apiVersion === `${resource.group}/${name}`)
    if (found) return found
    throw new Error(`this controller has no version ${apiVersion}. Add it to the resource's versions`)
  }
  return (object, apiVersion) => {
    const [from, to] = [find(object.apiVersion), find(apiVersion)]
    if (from === to) return object
    const through = (lost: Fields): Convertible => {
      const { metadata = {}, spec, status } = object
      let state: State = { metadata, content: { spec, status }, lost }
      if (from !== stored) state = step(from, stored, state)
      if (to !== stored) state = step(stored, to, state)
      return { ...object, ...state.content, apiVersion, metadata: withLostFields(metadata, state.lost) }
    }
    const lost = readLostFields(object.metadata ?? {})
    if (to === stored && own(lost, to.name) === tooLarge)
      throw new Error(`${explainTooLarge(to.name)}. Write it through ${resource.apiVersion}`)
    try {
      return through(lost)
    } catch (error) {
      // What is in the annotation must never make an object unreadable.
      if (Object.keys(lost).length === 0) throw error
      return through({})
    }
  }
}

interface State {
  metadata: Partial<ObjectMeta>
  content: Content
  /** A `Loss` for each version, unless someone has damaged it. */
  lost: Fields
}

function step(from: ServedVersion, to: ServedVersion, { metadata, content: source, lost }: State): State {
  const plain = runConverter(from, to, metadata, source)
  const loss = own(lost, to.name)
  const content = isFields(loss) ? restoreValid(plain, loss, to) : plain
  const others = Object.entries(lost).filter(([version]) => version !== from.name && version !== to.name)
  const back = convertBack(to, from, metadata, content)
  if (!equal(back, source)) others.push([from.name, lossBetween(back, source, from.schema)])
  return { metadata, content, lost: Object.fromEntries(others) }
}

/** A fault in the other direction must not fail a read. Then everything is remembered. */
function convertBack(...conversion: Parameters<typeof runConverter>): Content {
  try {
    return runConverter(...conversion)
  } catch {
    return {}
  }
}

/** The server validates only the version that was written, so a remembered value that breaks its schema is left out. */
function restoreValid(plain: Content, loss: Loss, version: ServedVersion): Content {
  const restoring = (allows: (path: Path) => boolean): Content => {
    const restored = clone(restore(plain, loss, version.schema, allows))
    return isFields(restored) ? shaped(restored, plain, version) : plain
  }
  const paths: Path[] = []
  const whole = restoring((path) => paths.push(path) > 0)
  const known = new Set(issuesIn(plain, version).map(canonicalJson))
  const issues = issuesIn(whole, version).filter((issue) => !known.has(canonicalJson(issue)))
  if (issues.length === 0) return whole
  const tree = new IssueTree()
  for (const issue of issues) tree.add(issue)
  const verdicts = paths.map((path) => !tree.blames(path)).values()
  return restoring(() => verdicts.next().value === true)
}

export function issuesIn(content: Content, version: ServedVersion): z.core.$ZodIssue[] {
  return parts.flatMap((part) => {
    const schema = version[part]
    const issues = (schema && content[part] && parseExactly(schema, content[part]).error?.issues) ?? []
    // A status is written in parts, so none of its fields is required.
    return issues
      .filter(({ path: [name] }) => part === 'spec' || own(content.status ?? {}, String(name)) !== undefined)
      .map((issue) => ({ ...issue, path: [part, ...issue.path] }))
  })
}
