# Each night, removes the nodes that were drained and have been down for a day.
# NOMAD_TOKEN is a secret of the production environment, which only main may use.
name: Prune nodes

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency: prune

jobs:
  prune:
    name: Prune
    runs-on: ubuntu-latest
    environment: production
    steps:
      - uses: OWNER/nomad-gate@v0.1.0
        with:
          address: ${{ vars.NOMAD_ADDR }}
          token: ${{ secrets.NOMAD_TOKEN }}
          command: prune
          down-for: 24h
          max: 5
          "yes": true
