import type * as Yaml from 'yaml'
import { isFields, isList, put, type Fields } from '../json.js'
import { loadYaml } from '../../base/lazy-packages.cjs'
import { standardise } from './standardise.js'
import { plainValue } from './scalars.js'

export interface YamlOptions {
  /** Reads numbers and booleans only within fields of these names, and keeps the rest as text. Default: everywhere. */
  typedFields?: readonly string[]
}

/** The documents of a YAML or JSON file, as kubectl reads them. No error quotes the text, which may hold a secret. */
export function readYaml(text: string, { typedFields }: YamlOptions = {}): unknown[] {
  // Files that were joined together have a BOM before each part, and old editors end lines with CR alone.
  const clean = text.replace(/\r\n?/g, '\n').replace(/^\uFEFF/gm, '')
  const strict = new Reader(clean, typedFields)
  return (strict.isValid ? strict : new Reader(standardise(clean), typedFields)).values()
}

// What the aliases of one file may add to it. kubectl's own limit depends on the file, and is about half as many values.
const mostAliased = { values: 2_000_000, characters: 100_000_000 }

type Size = typeof mostAliased
type Node = Yaml.ParsedNode | null

/** The library's own conversion limits the uses of each anchor, and differs from kubectl on scalars and merges. */
class Reader {
  readonly #yaml = loadYaml()
  readonly #lines = new this.#yaml.LineCounter()
  readonly #documents: Yaml.Document.Parsed[]
  readonly #typedFields: readonly string[] | undefined
  /** An anchor has no size while its own value is being read. */
  readonly #anchors = new Map<string, { node: Node; size?: Size }>()
  readonly #targets = new Map<Yaml.Alias, Node>()
  readonly #aliased: Size = { values: 0, characters: 0 }

  constructor(text: string, typedFields: readonly string[] | undefined) {
    this.#typedFields = typedFields
    this.#documents = this.#yaml.parseAllDocuments(text, {
      schema: 'failsafe',
      resolveKnownTags: false,
      uniqueKeys: false,
      prettyErrors: false,
      lineCounter: this.#lines,
    })
  }

  get isValid(): boolean {
    return this.#documents.every(({ errors }) => errors.length === 0)
  }

  values(): unknown[] {
    for (const { errors, contents } of this.#documents) {
      const [error] = errors
      if (error)
        this.#refuse(error.pos, `it is not valid YAML (${error.code.toLowerCase().replaceAll('_', ' ')})`)
      this.#anchors.clear()
      this.#link(contents)
    }
    return this.#documents.map(({ contents }) => this.#valueOf(contents, !this.#typedFields))
  }

  /** Finds each alias's anchor, and measures a node without expanding it, so that an alias bomb costs nothing. */
  #link(node: Node): Size {
    const { isAlias, isMap, isSeq, isScalar } = this.#yaml
    if (isAlias(node)) return this.#linkAlias(node)
    const anchor: { node: Node; size?: Size } = { node }
    if (node?.anchor) this.#anchors.set(node.anchor, anchor)
    const size = { values: 1, characters: isScalar(node) ? node.source.length : 0 }
    if (isSeq(node)) for (const item of node.items) add(size, this.#link(item))
    if (isMap(node))
      for (const part of node.items.flatMap(({ key, value }) => [key, value])) add(size, this.#link(part))
    return (anchor.size = size)
  }

  #linkAlias(alias: Yaml.Alias.Parsed): Size {
    const { node, size } =
      this.#anchors.get(alias.source) ?? this.#refuse(alias.range, 'an alias has no anchor before it')
    if (!size) this.#refuse(alias.range, 'an alias is inside its own anchor')
    add(this.#aliased, size)
    if (this.#aliased.values > mostAliased.values || this.#aliased.characters > mostAliased.characters)
      this.#refuse(alias.range, 'its aliases expand to over 2 million values or 100 million characters')
    this.#targets.set(alias, node)
    return size
  }

  #valueOf(node: Node, typed: boolean): unknown {
    const { isAlias, isMap, isSeq } = this.#yaml
    if (!node) return null
    if (isAlias(node)) return this.#valueOf(this.#targets.get(node) ?? null, typed)
    if (isSeq(node)) return node.items.map((item) => this.#valueOf(item, typed))
    return isMap(node) ? this.#fieldsOf(node, typed) : this.#scalarOf(node, typed)
  }

  /** The last to set a field wins, whether it is a repeated key or a merge. */
  #fieldsOf(map: Yaml.YAMLMap.Parsed, typed: boolean): Fields {
    const fields: Fields = {}
    for (const { key, value } of map.items) {
      if (this.#yaml.isScalar(key) && key.type === 'PLAIN' && key.source === '<<') {
        const merged = this.#valueOf(value, typed)
        // Within one list of merges, it is the first that wins.
        for (const source of isList(merged) ? merged.toReversed() : [merged]) {
          if (!isFields(source)) this.#refuse(key.range, '<< is given something other than a map')
          for (const [name, field] of Object.entries(source)) put(fields, name, field)
        }
      } else {
        const name = this.#nameOf(key, typed)
        put(fields, name, this.#valueOf(value, typed || (this.#typedFields?.includes(name) ?? false)))
      }
    }
    return fields
  }

  #nameOf(key: Yaml.ParsedNode, typed: boolean): string {
    const name = this.#valueOf(key, typed)
    if (name === null || isFields(name) || isList(name)) this.#refuse(key.range, 'a key is not text')
    // eslint-disable-next-line @typescript-eslint/no-base-to-string -- only scalars are left
    return String(name)
  }

  #scalarOf({ source, type, tag, range }: Yaml.Scalar.Parsed, typed: boolean): unknown {
    if (tag === 'tag:yaml.org,2002:binary') return Buffer.from(source, 'base64').toString()
    if (tag ? !/^tag:yaml.org,2002:(null|bool|int|float)$/.test(tag) : type !== 'PLAIN') return source
    const value = plainValue(source)
    if (!typed) return value === null ? null : source
    if (tag && typeof value === 'string') this.#refuse(range, 'a value does not fit its tag')
    if (Number.isNaN(value)) this.#refuse(range, 'a number is not finite')
    return value
  }

  #refuse([offset]: readonly [number, ...number[]], problem: string): never {
    throw new Error(`${problem} at line ${this.#lines.linePos(offset).line}`)
  }
}

function add(sum: Size, { values, characters }: Size): void {
  sum.values += values
  sum.characters += characters
}
