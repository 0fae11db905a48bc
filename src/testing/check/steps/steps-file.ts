// Reads a YAML file of steps.
import { readFileSync, statSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { isMap, isNode, isSeq, LineCounter, parseAllDocuments } from 'yaml'
import { messageOf, UsageError } from '../../../base/usage-error.js'
import { isFields, isList, type Fields } from '../../../kube/json.js'
import { CustomResourceDefinition } from '../../../kube/kinds.js'
import { decodeText } from '../../../kube/text.js'
import { documentsIn, isManifest, readManifests, type AnyManifest } from '../../manifests.js'
import { isAddress, verbs, type Action, type Verb } from './actions.js'

export interface WrittenStep {
  name: string
  actions: Action[]
}

/** The number of a document, and then keys and indexes. */
type Path = [number, ...(string | number)[]]

const choices = `${verbs.slice(0, -1).join(', ')} or ${verbs.at(-1)}`
const example = 'as in "- name: scale up", with "patch:" and an object below it'
const isVerb = (key: string): key is Verb => verbs.some((verb) => verb === key)

export function readSteps(file: string): WrittenStep[] {
  if (!statSync(file, { throwIfNoEntry: false }) || statSync(file).isDirectory())
    throw new UsageError(`${file} is not a file. Give a YAML file with a list of steps.`)
  try {
    return new StepsFile(file, decodeText(readFileSync(file))).steps()
  } catch (error) {
    throw error instanceof UsageError ? error : new UsageError(`Cannot read ${file}: ${messageOf(error)}.`)
  }
}

class StepsFile {
  readonly #lines = new LineCounter()
  readonly #values: unknown[]
  /** Only for positions. The values are those that kubectl would read. */
  readonly #documents

  constructor(
    private readonly file: string,
    text: string,
  ) {
    this.#values = documentsIn(text)
    this.#documents = parseAllDocuments(text.replace(/\r\n?/g, '\n'), { lineCounter: this.#lines })
  }

  steps(): WrittenStep[] {
    const steps: WrittenStep[] = []
    for (const [document, list] of this.#values.entries()) {
      if (list === null) continue
      if (!isList(list))
        this.#refuse([document], `this is not a list of steps. Start each with a dash, ${example}`)
      for (const [index, fields] of list.entries()) {
        const step = this.#stepAt([document, index], fields, steps.length + 1)
        if (steps.some(({ name }) => name === step.name))
          this.#refuse([document, index], `an earlier step is named "${step.name}" too. Rename one`)
        steps.push(step)
      }
    }
    if (steps.length === 0) throw new UsageError(`${this.file} holds no step. Write a list, ${example}.`)
    return steps
  }

  #stepAt(path: Path, fields: unknown, number: number): WrittenStep {
    if (!isFields(fields)) this.#refuse(path, `a step has a name and actions. Write it ${example}`)
    this.#refuseRepeatedKey(path)
    const { name = `step ${number}`, ...rest } = fields
    if ((typeof name !== 'string' && typeof name !== 'number') || name === '')
      this.#refuse([...path, 'name'], 'the name is not text. Put it in quotes')
    const actions = Object.entries(rest).flatMap(([key, value]) =>
      isVerb(key)
        ? this.#actionsAt([...path, key], key, value)
        : this.#refuse(
            [...path, key],
            `a step has no "${key}". Use name, ${choices}, and indent an object's fields below its action`,
          ),
    )
    if (actions.length === 0) this.#refuse(path, `this step does nothing. Give it ${choices}`)
    return { name: String(name), actions }
  }

  #actionsAt(path: Path, verb: Verb, value: unknown): Action[] {
    if (isList(value)) return value.flatMap((each, index) => this.#actionsAt([...path, index], verb, each))
    const objects =
      typeof value === 'string' ? this.#objectsIn(path, value) : [this.#objectAt(path, verb, value)]
    for (const object of objects) {
      if (verb === 'apply' && object.kind === CustomResourceDefinition.kind)
        this.#refuse(
          path,
          'a CRD is installed once for all runs. Put it among the objects to apply at the start',
        )
      if (verb !== 'apply' && !object.metadata.name)
        this.#refuse(path, `${verb} needs a metadata.name. Add one`)
      if (verb === 'patch' && isAddress(object))
        this.#refuse(path, 'this patch changes nothing. Put the new fields, such as spec, beside metadata')
    }
    return objects.map((object) => ({ verb, object, place: this.#placeOf(path) }))
  }

  #objectAt(path: Path, verb: Verb, value: unknown): AnyManifest {
    if (isManifest(value)) return value
    if (!isFields(value)) this.#refuse(path, `${verb} has no object. Indent one below it, or name a file`)
    this.#refuse(path, `this object has no ${missingFrom(value)}. Give it one, as text`)
  }

  #objectsIn(path: Path, name: string): AnyManifest[] {
    try {
      return readManifests([resolve(dirname(this.file), name)])
    } catch (error) {
      this.#refuse(path, messageOf(error).replace(/\.$/, ''))
    }
  }

  /** The last would win, and so an action would be lost. */
  #refuseRepeatedKey(path: Path): void {
    const [document, ...keys] = path
    const step = this.#documents[document]?.getIn(keys, true)
    const names = isMap(step) ? step.items.map(({ key }) => String(key)) : []
    const repeated = names.find((name, index) => names.indexOf(name) < index)
    if (repeated)
      this.#refuse(
        [...path, repeated],
        `this step has "${repeated}" twice. Start another step with a dash, or give one action a list of objects`,
      )
  }

  #placeOf([document, ...keys]: Path): string {
    let node: unknown = this.#documents[document]?.contents
    let offset = isNode(node) ? node.range?.[0] : undefined
    for (const key of keys) {
      const pair = isMap(node) ? node.items.findLast((each) => String(each.key) === key) : undefined
      node = isSeq(node) ? node.items[Number(key)] : pair?.value
      const start = pair?.key ?? node
      if (isNode(start)) offset = start.range?.[0]
    }
    return `${this.file}, line ${this.#lines.linePos(offset ?? 0).line}`
  }

  #refuse(path: Path, problem: string): never {
    throw new UsageError(`${this.#placeOf(path)}: ${problem}.`)
  }
}

const missingFrom = (object: Fields): string =>
  ['apiVersion', 'kind'].find((field) => typeof object[field] !== 'string') ?? 'metadata.name'
