// Limits that the manual states, and that several parts of the package check.

/** Each shard costs a write in every retry period. */
export const mostShards = 64

/** How many maps and lists may lie inside each other in an object. The server takes 10,000, which overflows the stack. */
export const maxDepth = 200
