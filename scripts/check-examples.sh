#!/usr/bin/env bash
# Checks every example against every plan, several times in a row, and stops at the first finding.
# Usage: scripts/check-examples.sh [ROUNDS]
set -euo pipefail
cd "$(dirname "$0")/.."

rounds="${1:-20}"
for ((round = 1; round <= rounds; round++)); do
  echo "Round $round of $rounds"
  CHECK_BUDGET=25m npx vitest run --project cluster test/testing/check/examples.cluster.test.ts
done
