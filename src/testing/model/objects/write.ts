// What a write makes of an object. The server runs mutating admission between `changed` and `prepared`.
export { admitted, changed, checkPatchType, decoded } from './change.js'
export { prepared } from './prepare.js'
