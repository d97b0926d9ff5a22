#!/usr/bin/env bash
#SBATCH --job-name=socialnav
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
# Usage, with the project's environment active: sbatch examples/train.slurm runs/proximity
set -uo pipefail

out=$1
resume=()
[[ -f $out/config.json ]] && resume=(--resume)
first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)

srun torchrun --nnodes "$SLURM_NNODES" --nproc-per-node gpu \
  --rdzv-backend c10d --rdzv-endpoint "$first_node:29500" --rdzv-id "$SLURM_JOB_ID" \
  --signals-to-handle SIGTERM,SIGINT,SIGUSR1 \
  -m socialnav_env train proximity --scale paper --out "$out" "${resume[@]}" &
training=$!

# Shortly before the time limit: let the workers save, then join the queue again.
trap 'scancel --signal=USR1 "$SLURM_JOB_ID"; wait $training; scontrol requeue "$SLURM_JOB_ID"' USR1
wait $training
