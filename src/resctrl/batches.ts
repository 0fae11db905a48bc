// Each lone file operation wakes a thread and then the event loop. A few at once share those wake-ups, and are
// still too few to keep a starting container waiting behind them.
const batchSize = 16

/** Does the work for a few items at a time. */
export async function inBatches<T>(items: readonly T[], work: (item: T) => Promise<void>): Promise<void> {
  for (let at = 0; at < items.length; at += batchSize)
    await Promise.all(items.slice(at, at + batchSize).map(work))
}
