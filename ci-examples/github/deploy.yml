# Plans on a pull request and deploys on main. It stores no Nomad token: run access/setup.sh once.
# For a cluster that GitHub's runners cannot reach, change runs-on to a runner of your own.
name: Deploy

on:
  pull_request:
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
    # A pull request from a fork gets no OIDC token.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    concurrency: plan-${{ github.event.number }}
    permissions:
      contents: read
      id-token: write # to log in to Nomad, as ci-plan
      pull-requests: write # to comment
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: OWNER/nomad-gate@v0.1.0
        with:
          command: plan
          jobspec: jobs/web.nomad.hcl
          auth-method: github
          oidc-audience: nomad
          preflight: true
          pin-images: true
          summary: plan.md
      - name: Comment with the plan, or update our earlier comment
        if: ${{ !cancelled() && hashFiles('plan.md') != '' }}
        shell: bash
        run: |
          # A comment holds 65,536 characters.
          { echo "$MARKER"; head -c 60000 plan.md; } >comment.md
          filter='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARKER))) | .url'
          ours=$(gh api --paginate "$COMMENTS" --jq "$filter" | tail -n 1)
          if [ -n "$ours" ]; then
            gh api --silent --method PATCH "$ours" --field body=@comment.md
          else
            gh api --silent --method POST "$COMMENTS" --field body=@comment.md
          fi
        env:
          GH_TOKEN: ${{ github.token }}
          COMMENTS: ${{ github.event.pull_request.comments_url }}
          MARKER: "<!-- nomad-gate: ${{ github.workflow }} / ${{ github.job }} -->"

  deploy:
    name: Deploy
    if: github.event_name == 'push'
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
          jobspec: jobs/web.nomad.hcl
          auth-method: github
          oidc-audience: nomad
          consul-token: ${{ secrets.CONSUL_HTTP_TOKEN }}
          preflight: true
          pin-images: true
          rollback: true
          timeout: 15m
