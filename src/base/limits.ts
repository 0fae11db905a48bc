// Limits that a command checks before it loads the runtime.

/** Each shard costs a write in every retry period. */
export const mostShards = 64
