#!/bin/sh
set -e
test "$(sh add.sh 2 3)" = 5
echo '2 + 3 = 5'
