/** A time for a Lease or an Event. The server insists on six digits after the second. */
export const microTime = (ms: number): string => new Date(ms).toISOString().replace('Z', '000Z')

/** A time as most fields hold it, to the second. */
export const secondTime = (ms: number): string => `${new Date(ms).toISOString().slice(0, 19)}Z`
