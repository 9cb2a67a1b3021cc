#!/bin/sh
# Runs the examples in the folder $1. Exits with 77, for "skipped", if there is no GPU.
set -eu
bin=$1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

seq 1 7 7000 > values.txt
"$bin/stdio-average-c" > expected.out
mv means.txt expected.txt
nvidia-smi -L > /dev/null 2>&1 || exit 77

"$bin/stdio-average" > actual.out
cmp expected.out actual.out
cmp expected.txt means.txt

# grep leaves at the first sign of the hang, and the closed pipe then has to end the kernel.
"$bin/stdio-find-hang" 2> errors.txt | grep -q 'block 0: still at 0'
grep -q 'Broken pipe' errors.txt
