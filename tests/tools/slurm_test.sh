#!/usr/bin/env bash
# `gemmdb tune --slurm`, for with-slurm to run. Of three shards one is requeued, and one cancelled.
set -euo pipefail
gemmdb=$1
fail() {
  echo "FAILED: $*"
  tail -n 20 ./*.slurm-*/*.log "$SLURM_HOME"/*.log
  exit 1
}
await() {
  for _ in {1..600}; do
    if "$@"; then return; fi
    sleep 0.1
  done
  fail "gave up waiting for: $*"
}
winners_in() { "$gemmdb" export --format csv --db "$1" 2>/dev/null | grep -c ,gemmdb, || true; }
has_tuned_one() { grep -Eqs "tuned|busy" "$1".campaign-*; }
is_pending() { [[ $(squeue --noheader --jobs="$1" --format=%T) == PENDING ]]; }
queue_is_empty() { [[ -z $(squeue --noheader) ]]; }

# Names that a shell, or sbatch, would take for more than text.
work="$SLURM_HOME/it's \$(touch oops) %j \"work\""
database=$'my\n#SBATCH --hold\n`touch oops`.db'
mkdir "$work"
cd "$work"
for size in {72..136..8}; do echo "$size,$size,$size"; done >shapes.csv

if "$gemmdb" tune shapes.csv --dtype f32 --db "$database" --slurm --sbatch --partition=absent 2>errors; then
  fail "a refused submission succeeded"
fi
grep -q "invalid partition" errors || fail "sbatch's reason was lost: $(<errors)"

"$gemmdb" tune shapes.csv --dtype f32 --db "$database" --threads 1 --budget 2s --json \
  --slurm --shards 3 --sbatch "--partition=all --hold" >submitted.json
rm shapes.csv
array=$(jq -r .array_job submitted.json)
merge=$(jq -r .merge_job submitted.json)
folder=$(jq -r .folder submitted.json)
scontrol show job "$array" | grep -E "OverSubscribe=NO" >/dev/null || fail "the shards share their nodes"

scancel "${array}_2"
scontrol release "$array" "$merge" 2>/dev/null || true # it complains of the cancelled shard
await has_tuned_one "$folder/gemm.shard-1-of-3.db"
scontrol requeue "${array}_1"
await is_pending "${array}_1"
scontrol update JobId="${array}_1" StartTime=now
await queue_is_empty

grep -q REQUEUE "$folder/shard-1.log" || fail "the first shard was not interrupted"
grep -q "Going on with an unfinished campaign" "$folder/shard-1.log" || fail "the requeued shard began again"
[[ $(winners_in "$database") == 6 ]] || fail "two shards of three problems gave $(winners_in "$database") winners"
"$gemmdb" export --format csv --db "$database" | grep -c ',1,gemmdb,' | grep -qx 6 || fail "--threads was lost"
grep -q "shard 2 of 3 is missing" "$folder/merge.log" || fail "the merge did not name the cancelled shard"
[[ -z $(find "$SLURM_HOME" -name oops) ]] || fail "a name was run as a command"

# The cancelled shard, and the merge again, by hand.
SLURM_ARRAY_TASK_ID=2 bash "$folder/tune.sh" &>/dev/null
bash "$folder/merge.sh"
[[ $(winners_in "$database") == 9 ]] || fail "the last shard is not in the database"
