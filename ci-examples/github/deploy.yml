# Plans on a pull request and deploys on main. It logs in with OIDC, so it stores no secret.
name: Deploy

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

env:
  NOMAD_ADDR: ${{ vars.NOMAD_ADDR }}

jobs:
  plan:
    name: Plan
    # A pull request from a fork gets no OIDC token.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write # to log in to Nomad
      pull-requests: write # to comment
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: OWNER/nomad-gate@v0.1.0
        with:
          command: plan
          jobspec: web.nomad.hcl
          var: release=${{ github.sha }}
          auth-method: github
          oidc-audience: nomad
          summary: plan.md
      - name: Comment with the plan
        if: ${{ !cancelled() && hashFiles('plan.md') != '' }}
        run: gh pr comment "$NUMBER" --body-file plan.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}

  deploy:
    name: Deploy
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: production
    concurrency: production
    permissions:
      contents: read
      id-token: write # to log in to Nomad
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: OWNER/nomad-gate@v0.1.0
        with:
          jobspec: web.nomad.hcl
          var: release=${{ github.sha }}
          auth-method: github
          oidc-audience: nomad
          timeout: 15m
          rollback: true
