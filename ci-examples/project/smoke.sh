#!/bin/sh
# For --verify: asks each new allocation for a page. nomad-gate's image has wget, and no curl.
set -eu

# A loop over no addresses would pass.
for address in ${NOMAD_GATE_ADDRESSES_HTTP:?no allocation has a port called http}; do
  wget -q -O /dev/null "http://$address/health"
done
