#!/bin/sh
#SBATCH --job-name=texseg --cpus-per-task=2 --mem=4G --time=24:00:00
# sbatch slurm.sh INPUT -o STORE [OPTION...]
#
# This job is the driver and the scheduler. It submits the workers' jobs, and cancels them at its
# end. It needs dask-jobqueue, and texseg, the input and the store on a disk that all nodes see.
# `security` makes certificates for this run alone, so that other users cannot run code as you.
# Submit it again to finish what a time limit cut short.
exec texseg segment "$@" \
    --cluster dask_jobqueue.SLURMCluster --workers "${TEXSEG_WORKERS:-32}" \
    --cluster-option cores="${TEXSEG_CORES:-8}" \
    --cluster-option processes="${TEXSEG_CORES:-8}" \
    --cluster-option memory="$((2 * ${TEXSEG_CORES:-8}))GB" \
    --cluster-option walltime=24:00:00 \
    --cluster-option security=true \
    --cluster-option shared_temp_directory="$PWD" \
    --cluster-option 'scheduler_options={"dashboard_address": "127.0.0.1:8787"}'
