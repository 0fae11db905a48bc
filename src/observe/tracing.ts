import type * as OpenTelemetry from '@opentelemetry/api'
import { loadOpenTelemetry } from '../base/lazy-packages.cjs'
import { limited } from './log-limit.js'

export type Attributes = Record<string, string | number | boolean | undefined>

export interface SpanStart {
  name: string
  kind: 'INTERNAL' | 'CLIENT' | 'SERVER'
  attributes: Attributes
  /**
   * Default: the active span. Work that a queue or a server hands out must say, since the active span there is that
   * of whichever work happened to come before.
   */
  parent?: 'none' | { headers: object }
}

// Every version 1 of the API keeps what an SDK registers under this key.
const registered = Symbol.for('opentelemetry.js.api.1')

export const isTracing = (): boolean => registered in globalThis

/** Starts a span, if the user has registered an SDK. Otherwise it calls nothing, and the API is never loaded. */
export const startSpan = (describe: () => SpanStart): Span | undefined =>
  isTracing() ? new Span(describe()) : undefined

/** What ties a log line to the active span. */
export function traceFields(): { trace_id?: string; span_id?: string } {
  if (!isTracing()) return {}
  const { trace, context } = loadOpenTelemetry()
  return fieldsOf(trace.getSpan(context.active()))
}

/** Sends the spans that an SDK holds back for its next batch. Call it before the process exits. */
export async function flushSpans(): Promise<void> {
  if (!isTracing()) return
  const { trace, ProxyTracerProvider } = loadOpenTelemetry()
  const proxy = trace.getTracerProvider()
  const provider = proxy instanceof ProxyTracerProvider ? proxy.getDelegate() : proxy
  if (canFlush(provider)) await provider.forceFlush().catch(() => {})
}

// The API has no such call, but every SDK does.
const canFlush = (provider: object): provider is { forceFlush(): Promise<void> } => 'forceFlush' in provider

function fieldsOf(span: OpenTelemetry.Span | undefined): { trace_id?: string; span_id?: string } {
  const ids = span?.spanContext()
  return ids && loadOpenTelemetry().isSpanContextValid(ids)
    ? { trace_id: ids.traceId, span_id: ids.spanId }
    : {}
}

export class Span {
  readonly #api = loadOpenTelemetry()
  readonly #span: OpenTelemetry.Span
  readonly #context: OpenTelemetry.Context

  constructor({ name, kind, attributes, parent }: SpanStart) {
    const { trace, context, propagation, ROOT_CONTEXT, SpanKind } = this.#api
    const outer = !parent
      ? context.active()
      : propagation.extract(ROOT_CONTEXT, parent === 'none' ? {} : parent.headers)
    this.#span = trace.getTracer('evenkeel').startSpan(name, { kind: SpanKind[kind], attributes }, outer)
    this.#context = trace.setSpan(outer, this.#span)
  }

  get logFields(): { trace_id?: string; span_id?: string } {
    return fieldsOf(this.#span)
  }

  /** The HTTP headers with which a server can join the trace. */
  get headers(): Record<string, string> {
    const headers = {}
    this.#api.propagation.inject(this.#context, headers)
    return headers
  }

  /** Spans that `work` starts nest under this one. */
  run<T>(work: () => T): T {
    return this.#api.context.with(this.#context, work)
  }

  /** With a `failure`, the span's status is an error. */
  end(attributes: Attributes, failure?: string): void {
    this.#span.setAttributes(attributes)
    if (failure !== undefined)
      this.#span.setStatus({ code: this.#api.SpanStatusCode.ERROR, message: limited(failure) })
    this.#span.end()
  }
}
