#!/bin/bash
# Runs a suite as a Slurm array, one shard a task, and then merges the shards.
#
#   sbatch --wait --array=1-8 --gpus=1 suite.sbatch results --backend all --require-gpu tests
#   gorun merge --junit results/junit.xml results/shard-*.json
#
# The first argument is a directory that every node can write to. Start with an
# empty one, so that no earlier report stands in for a task that never ran. The
# other arguments go to gorun test. GORUN names the command, if it is not on PATH.
#
#SBATCH --job-name=gorun-test
#SBATCH --array=1-3
#SBATCH --output=gorun-test-%A-%a.log
# A minute before the time limit, gorun is told to stop and write its report.
#SBATCH --signal=B:TERM@60
set -euo pipefail

results=${1:?usage: sbatch suite.sbatch RESULTS [flags and paths of gorun test]}
shift
report=$results/shard-$SLURM_ARRAY_TASK_ID.json
rm -f -- "$report"
exec "${GORUN:-gorun}" test --shard auto --json "$report" "$@"
