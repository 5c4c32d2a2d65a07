# Changes a secret that web reads when it starts, and replaces web's allocations by a rollout.
# A bad secret fails the first batch, and the other allocations go on with the old one.
name: Rotate a secret

on:
  workflow_dispatch:

permissions: {}

env:
  NOMAD_ADDR: ${{ vars.NOMAD_ADDR }}
  CONSUL_HTTP_ADDR: ${{ vars.CONSUL_HTTP_ADDR }}

jobs:
  rotate:
    name: Rotate
    runs-on: ubuntu-latest
    environment: production
    permissions:
      contents: read
      id-token: write # to log in to Nomad, as ci-deploy
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # Your own script. A template that reads the secret needs change_mode = "noop", or Nomad
      # restarts every task by itself.
      - run: ./secret.sh add-new
      - uses: OWNER/nomad-gate@v0.2.0
        with:
          command: restart
          env: production
          job: web
          auth-method: github
          oidc-audience: nomad
          consul-token: ${{ secrets.CONSUL_HTTP_TOKEN }}
          soak: 2m
      # Reached only if every allocation is healthy with the new secret.
      - run: ./secret.sh revoke-old
