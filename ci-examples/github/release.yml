# Migrates, then rolls out two services behind their canaries. If one fails, both go back.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

concurrency: production

env:
  NOMAD_ADDR: ${{ vars.NOMAD_ADDR }}

jobs:
  release:
    name: Release
    runs-on: ubuntu-latest
    environment: production
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: OWNER/nomad-gate@v0.1.0
        with:
          token: ${{ secrets.NOMAD_TOKEN }}
          jobspec: |
            migrate.nomad.hcl
            api.nomad.hcl
            web.nomad.hcl
          var: release=${{ github.ref_name }}
          canary: promote
          verify: ./smoke.sh
          soak: 2m
          rollback: true
      - name: Warm the cache, with a parameterized job
        uses: OWNER/nomad-gate@v0.1.0
        with:
          token: ${{ secrets.NOMAD_TOKEN }}
          command: dispatch
          job: warm-cache
          meta: release=${{ github.ref_name }}
          follow: true
