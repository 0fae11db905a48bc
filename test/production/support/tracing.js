// Registers the SDK as the manual does. Its batches would wait an hour.
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node'

const exporter = {
  /** @param {{ name: string }[]} spans @param {(result: { code: number }) => void} done */
  export(spans, done) {
    for (const { name } of spans) console.error(`Exported ${name}`)
    done({ code: 0 })
  },
  async shutdown() {},
}
const processor = new BatchSpanProcessor(exporter, { scheduledDelayMillis: 3_600_000 })
new NodeTracerProvider({ spanProcessors: [processor] }).register()
