# Plans on a pull request, releases on main, and rolls back by "Run workflow". It stores no Nomad token:
# run access/setup.sh once. For a cluster that GitHub's runners cannot reach, change runs-on to a runner of your own.
name: Deploy

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:

permissions: {}

env:
  NOMAD_ADDR: ${{ vars.NOMAD_ADDR }}
  CONSUL_HTTP_ADDR: ${{ vars.CONSUL_HTTP_ADDR }}
  # Your own job pushes this image first: name that job in `needs`.
  NOMAD_VAR_image: ${{ vars.IMAGE }}:${{ github.sha }}

jobs:
  plan:
    name: Plan
    # A pull request from a fork gets no OIDC token.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write # to log in to Nomad, as ci-plan
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: OWNER/nomad-gate@v0.2.0
        with:
          command: plan
          env: production
          auth-method: github
          oidc-audience: nomad

  # It needs no concurrency group: releases take turns by themselves, and a rollback must not queue.
  release:
    name: Release or roll back
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    environment:
      name: production
      url: ${{ steps.nomad.outputs.url }}
    permissions:
      contents: read
      id-token: write # to log in to Nomad, as ci-deploy
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: nomad
        uses: OWNER/nomad-gate@v0.2.0
        with:
          command: ${{ github.event_name == 'push' && 'deploy' || 'rollback' }}
          env: production
          auth-method: github
          oidc-audience: nomad
          consul-token: ${{ secrets.CONSUL_HTTP_TOKEN }}
