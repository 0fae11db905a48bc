/** One request to an API server. */
export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE'
  /** With its query, such as `/api/v1/pods?limit=500`. */
  path: string
  /** It belongs to the caller, so a `Send` copies it before it changes or keeps it. */
  body?: object
  /** Default: `application/json`. */
  contentType?: string
  /** Default: `application/json`. */
  accept?: string
  headers?: Record<string, string>
  /** For a stream, the longest time with no data. Otherwise, the deadline of the whole response. */
  timeoutMs: number
  signal?: AbortSignal
  /** A `Send` that waits, as for a connection, calls this just before the request goes out. It throws to forbid that. */
  beforeSend?: () => void
  /** Makes a successful body stream: it comes here, and not in the response. Reading waits for a returned promise. */
  onChunk?: (chunk: Buffer) => Promise<void> | undefined
  /** Takes the text of each of the server's warnings. */
  onWarning?: (text: string) => void
}

/** What the server responded, which may be an error. */
export interface Response {
  code: number
  body: string
  /** The `Retry-After` header. */
  retryAfter?: string
}

/**
 * The way to an API server: HTTP, a stand-in, or a wrapper around another `Send`. It resolves when the body has ended,
 * whatever the code. It rejects with the signal's reason, or with an `Unreachable` error if no response came.
 */
export type Send = (request: Request) => Promise<Response>

/** The cause of an `Unreachable` error when `timeoutMs` ran out. */
export class IdleTimeout extends Error {}
