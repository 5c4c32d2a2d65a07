# Migrates, tests a canary, promotes it and watches the rollout. Then it runs a parameterized job.
name: Canary release

on:
  push:
    branches: [main]

permissions: {}

env:
  NOMAD_ADDR: ${{ vars.NOMAD_ADDR }}
  CONSUL_HTTP_ADDR: ${{ vars.CONSUL_HTTP_ADDR }}
  # Your own job pushes this image first: name that job in `needs`.
  NOMAD_VAR_image: ${{ vars.IMAGE }}:${{ github.sha }}

jobs:
  release:
    name: Release
    # The verify command calls the allocations, so this runner has to reach the nodes too.
    runs-on: ubuntu-latest
    environment:
      name: production
      url: ${{ steps.nomad.outputs.url }}
    concurrency: production
    permissions:
      contents: read
      id-token: write # to log in to Nomad, as ci-deploy
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: nomad
        uses: OWNER/nomad-gate@v0.1.0
        with:
          jobspec: |
            jobs/migrate.nomad.hcl
            jobs/web.nomad.hcl
          var: canaries=1
          auth-method: github
          oidc-audience: nomad
          consul-token: ${{ secrets.CONSUL_HTTP_TOKEN }}
          checks: required
          canary: promote
          verify: ./smoke.sh
          soak: 2m
          preflight: true
          pin-images: true
          retry-failed: true
          rollback: true
      - name: Warm the cache, with a parameterized job of your own
        uses: OWNER/nomad-gate@v0.1.0
        with:
          command: dispatch
          job: warm-cache
          auth-method: github
          oidc-audience: nomad
          meta: release=${{ github.sha }}
          follow: true
