import type { IncomingMessage } from 'node:http'
import { messageOf } from '../../base/usage-error.js'
import { parseJson } from '../../kube/json-text.js'
import { mostBodyBytes } from '../../kube/request-size.js'
import type { Request } from '../../kube/send.js'
import { readYaml } from '../../kube/yaml/read.js'
import { badRequest, refusal } from '../model/statuses.js'
import { fromProtobuf } from './protobuf.js'

/** Reads a request's body, which may be JSON or YAML. */
export async function bodyOf(incoming: IncomingMessage): Promise<Pick<Request, 'body' | 'contentType'>> {
  const chunks: Buffer[] = []
  let bytes = 0
  // The rest is read too, or the client might not get the refusal.
  for await (const chunk of incoming as AsyncIterable<Buffer>)
    if ((bytes += chunk.length) <= mostBodyBytes) chunks.push(chunk)
  if (bytes > mostBodyBytes)
    throw refusal({ code: 413, message: `Request entity too large: limit is ${mostBodyBytes}` })
  const contentType = incoming.headers['content-type']?.split(';')[0] ?? 'application/json'
  if (bytes === 0) return { contentType }
  if (contentType.endsWith('protobuf')) return { body: fromProtobuf(Buffer.concat(chunks)) }
  if (!/json$|yaml$/.test(contentType)) {
    const message = `The in-memory API server takes JSON and YAML, and not ${contentType}.`
    throw refusal({ code: 415, message })
  }
  const body = parsed(Buffer.concat(chunks).toString(), contentType.endsWith('yaml'))
  if (typeof body !== 'object' || body === null) throw badRequest('the body of the request is not an object')
  return { body, contentType }
}

function parsed(text: string, isYaml: boolean): unknown {
  try {
    return parseJson(withWholeCharacters(text))
  } catch {
    // The parser's own message would quote the body, which may be a Secret.
    if (!isYaml) throw badRequest('the body of the request is not valid JSON')
  }
  try {
    return readYaml(text)[0]
  } catch (error) {
    throw badRequest(`error decoding YAML: ${messageOf(error)}`)
  }
}

/** The server reads half of a character as U+FFFD. */
const withWholeCharacters = (json: string): string =>
  json.replace(/\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)/gi, (found, half) => (half ? '\ufffd' : found))
