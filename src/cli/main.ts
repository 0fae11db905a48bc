#!/usr/bin/env node
import module from 'node:module'

// From Node.js 22 on, a start can reuse the code that the last one compiled. It covers only what is imported later.
const withCache: typeof module & { enableCompileCache?: () => void } = module
withCache.enableCompileCache?.()

const { runProgram } = await import('./program.js')
await runProgram()
