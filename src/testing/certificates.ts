import { newAuthority, type Authority } from '../base/authority.js'

/** The authority of a private cluster, a proxy or another server of a test. */
export const createAuthority = (): Authority => newAuthority('evenkeel-test-authority', Date.now())
