# Patches nodes one at a time, and stops at the first that goes wrong. Each night, prunes those that have left.
# NOMAD_TOKEN is a secret of the production environment, which only main may use.
name: Nodes

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      nodes:
        description: Node names, as a JSON list such as ["node1", "node2"]
        required: true

permissions:
  contents: read

concurrency: nodes

env:
  NOMAD_ADDR: ${{ vars.NOMAD_ADDR }}

jobs:
  patch:
    name: Patch ${{ matrix.node }}
    if: github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    environment: production
    strategy:
      max-parallel: 1
      fail-fast: true
      matrix:
        node: ${{ fromJSON(inputs.nodes || '[""]') }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: OWNER/nomad-gate@v0.2.0
        with:
          token: ${{ secrets.NOMAD_TOKEN }}
          command: drain
          node: ${{ matrix.node }}
          ignore-system: true
          message: patching, in run ${{ github.run_id }}
      # Your own script, which returns once the machine is back. If it fails, the node stays empty.
      - run: ./patch-node.sh "$NODE"
        env:
          NODE: ${{ matrix.node }}
      - uses: OWNER/nomad-gate@v0.2.0
        with:
          token: ${{ secrets.NOMAD_TOKEN }}
          command: undrain
          node: ${{ matrix.node }}
          timeout: 10m

  prune:
    name: Prune
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    environment: production
    steps:
      - uses: OWNER/nomad-gate@v0.2.0
        with:
          token: ${{ secrets.NOMAD_TOKEN }}
          command: prune
          down-for: 24h
          "yes": true
