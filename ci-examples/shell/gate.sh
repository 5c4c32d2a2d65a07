#!/bin/sh
# gate.sh JOBSPEC... [FLAG...]: deploys, and decides what comes next from the exit code alone.
set -u

nomad-gate deploy "$@"
code=$?

case $code in
  0) echo "Deployed: go on with the pipeline." ;;
  1) echo "The release is bad: tell its author." ;;
  2) echo "The cluster has no room for it: tell whoever runs the cluster." ;;
  3) echo "No verdict in time, and the rollout may still go on: follow it with nomad-gate wait." ;;
  4) echo "Someone else changed the job: leave it to them." ;;
  5) echo "The jobspec or the command is wrong: trying again will not help." ;;
  6) echo "Nomad could not be asked, so the result is not known: run this again." ;;
  *) echo "Interrupted, and the rollout may still go on." ;;
esac
exit "$code"
