# Plans a folder of jobs, and deploys exactly that plan or nothing. With required reviewers on the
# production environment, someone reads the plan first. "Re-run failed jobs" is safe.
name: Release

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
  plan:
    name: Plan
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write # to log in to Nomad, as ci-plan
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: OWNER/nomad-gate@v0.1.0
        with:
          command: plan
          jobspec: jobs/
          var-file: prod.hcl
          auth-method: github
          oidc-audience: nomad
          preflight: true
          pin-images: true
          result: plan.json
      - uses: actions/upload-artifact@v6
        with:
          name: plan
          path: plan.json
          overwrite: true

  deploy:
    name: Deploy
    needs: plan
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
      - uses: actions/download-artifact@v7
        with:
          name: plan
      - id: nomad
        uses: OWNER/nomad-gate@v0.1.0
        with:
          jobspec: jobs/
          var-file: prod.hcl
          auth-method: github
          oidc-audience: nomad
          consul-token: ${{ secrets.CONSUL_HTTP_TOKEN }}
          plan: plan.json
          first: jobs/migrate.nomad.hcl
          parallel: true
          retry-failed: true
          preflight: true
          pin-images: true
          rollback: true
