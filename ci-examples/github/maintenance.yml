# Patches nodes one at a time, and stops at the first that goes wrong.
# NOMAD_TOKEN is a secret of the production environment, which only main may use.
name: Node maintenance

on:
  workflow_dispatch:
    inputs:
      nodes:
        description: Node names, as a JSON list such as ["node1", "node2"]
        required: true

permissions:
  contents: read

concurrency: node-maintenance

env:
  NOMAD_ADDR: ${{ vars.NOMAD_ADDR }}

jobs:
  patch:
    name: Patch ${{ matrix.node }}
    runs-on: ubuntu-latest
    environment: production
    strategy:
      max-parallel: 1
      fail-fast: true
      matrix:
        node: ${{ fromJSON(inputs.nodes) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: OWNER/nomad-gate@v0.1.0
        with:
          token: ${{ secrets.NOMAD_TOKEN }}
          command: drain
          node: ${{ matrix.node }}
          deadline: 15m
          ignore-system: true
          message: patching, in run ${{ github.run_id }}
      # Your own script, which returns once the machine is back. If it fails, the node stays empty.
      - run: ./patch-node.sh "$NODE"
        env:
          NODE: ${{ matrix.node }}
      - uses: OWNER/nomad-gate@v0.1.0
        with:
          token: ${{ secrets.NOMAD_TOKEN }}
          command: undrain
          node: ${{ matrix.node }}
          timeout: 10m
