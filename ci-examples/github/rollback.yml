# A button that takes a job back to its last good release. Pressing it twice goes back once.
name: Roll back

on:
  workflow_dispatch:
    inputs:
      job:
        description: The job's ID
        required: true
        default: web
      to:
        description: A version to go to, if not the last good one

permissions: {}

env:
  NOMAD_ADDR: ${{ vars.NOMAD_ADDR }}
  CONSUL_HTTP_ADDR: ${{ vars.CONSUL_HTTP_ADDR }}

jobs:
  rollback:
    name: Roll back
    runs-on: ubuntu-latest
    environment:
      name: production
      url: ${{ steps.nomad.outputs.url }}
    # No concurrency group: this must not queue behind the deploy that it is to undo.
    permissions:
      id-token: write # to log in to Nomad, as ci-deploy
    steps:
      - id: nomad
        uses: OWNER/nomad-gate@v0.1.0
        with:
          command: rollback
          job: ${{ inputs.job }}
          to: ${{ inputs.to }}
          auth-method: github
          oidc-audience: nomad
          consul-token: ${{ secrets.CONSUL_HTTP_TOKEN }}
          timeout: 15m
