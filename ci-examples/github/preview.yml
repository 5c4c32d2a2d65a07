# Runs a copy of the service for each pull request, and removes it when that is closed.
# It needs `access/setup.sh github OWNER/REPOSITORY --previews`.
name: Preview

on:
  pull_request:
    types: [opened, reopened, synchronize, closed]

permissions: {}

# One at a time, so that a slow deploy cannot bring back a preview that was removed.
concurrency: preview-${{ github.event.number }}

env:
  NOMAD_ADDR: ${{ vars.NOMAD_ADDR }}
  CONSUL_HTTP_ADDR: ${{ vars.CONSUL_HTTP_ADDR }}
  NOMAD_NAMESPACE: preview
  # Your own job pushes this image first: name that job in `needs`.
  NOMAD_VAR_image: ${{ vars.IMAGE }}:${{ github.sha }}

jobs:
  create:
    name: Create
    # A pull request from a fork gets no OIDC token.
    if: github.event.action != 'closed' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    environment:
      name: preview
      url: ${{ steps.nomad.outputs.url }}
    permissions:
      contents: read
      id-token: write # to log in to Nomad, as ci-preview
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: nomad
        uses: OWNER/nomad-gate@v0.2.0
        with:
          jobspec: preview.nomad.hcl
          var: pr=${{ github.event.number }}
          auth-method: github
          oidc-audience: nomad
          consul-token: ${{ secrets.CONSUL_HTTP_TOKEN }}

  remove:
    name: Remove
    if: github.event.action == 'closed' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      id-token: write # to log in to Nomad, as ci-preview
    steps:
      - uses: OWNER/nomad-gate@v0.2.0
        with:
          command: stop
          job: web-${{ github.event.number }}
          auth-method: github
          oidc-audience: nomad
          purge: true
          if-exists: true
