#!/usr/bin/env bash
# submit.sh STEPS MODEL [FLAGS]: runs a model under Slurm, within the limits that costd quotes for it.
# It waits for the job, and prints its number. For your own program, change the last lines of `job`.
set -euo pipefail
steps=$1
shift

requests=$(costctl estimate "$@" --steps "$steps" --format sbatch)

job() {
  echo '#!/usr/bin/env bash'
  echo "$requests"
  echo 'costctl run "$@" --db "costd-$SLURM_JOB_ID/store.db" --output-dir "costd-$SLURM_JOB_ID"'
}

echo "$requests" >&2
sbatch --parsable --wait --job-name costd <(job) "$@" --steps "$steps"
