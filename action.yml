name: nomad-gate
description: Deploy to HashiCorp Nomad, wait for the true result and say why
branding:
  icon: check-circle
  color: green

inputs:
  # What to run
  command:
    description: deploy, plan, render, status, wait, dispatch, promote, rollback, restart, stop, drain, undrain, prune or setup
    default: deploy
  env:
    description: The environment, of those in the project file
  config:
    description: The project file, if it is not nomad-gate.hcl
  jobspec:
    description: The jobspecs, or folders of them, for deploy, plan and render, one a line
  job:
    description: Job IDs, one a line. In a project, any job command takes them
  node:
    description: The nodes for drain and undrain, one a line
  args:
    description: More arguments, split as a shell would split them, but with nothing expanded or run
  working-directory:
    description: Where to run, relative to the workspace
  binary:
    description: A nomad-gate to use, as a path from the workspace or a name on PATH
  cache:
    description: If false, do not keep a build from source in GitHub's cache

  # Connection. An empty input leaves the job's own variable as it is.
  address:
    description: Nomad's address (NOMAD_ADDR)
  region:
    description: The region (NOMAD_REGION)
  namespace:
    description: The namespace (NOMAD_NAMESPACE)
  token:
    description: An ACL token's secret ID (NOMAD_TOKEN)
  ca-cert:
    description: The CA certificate, as a file or PEM text (NOMAD_CACERT)
  client-cert:
    description: The client certificate, as a file or PEM text (NOMAD_CLIENT_CERT)
  client-key:
    description: The client key, as a file or PEM text (NOMAD_CLIENT_KEY)
  tls-server-name:
    description: The name to expect in the server's certificate (NOMAD_TLS_SERVER_NAME)
  auth-method:
    description: Log in through this auth method with GitHub's OIDC token
  oidc-audience:
    description: The audience of that token
  retry-for:
    description: How long an unbroken outage may last

  # Consul, for reading Consul checks. Here too, an empty input leaves the job's own variable.
  consul-address:
    description: Consul's address (CONSUL_HTTP_ADDR)
  consul-token:
    description: A Consul token that reads services and nodes (CONSUL_HTTP_TOKEN)
  consul-ca-cert:
    description: Consul's CA certificate, as a file or PEM text (CONSUL_CACERT)
  consul-client-cert:
    description: The client certificate for Consul, as a file or PEM text (CONSUL_CLIENT_CERT)
  consul-client-key:
    description: The client key for Consul, as a file or PEM text (CONSUL_CLIENT_KEY)
  consul-tls-server-name:
    description: The name to expect in Consul's certificate (CONSUL_TLS_SERVER_NAME)

  # Jobspecs
  var:
    description: Variables as NAME=VALUE, one a line. Pass secrets as NOMAD_VAR_name in env
  var-file:
    description: Files of variables, one a line
  sensitive-var:
    description: Names of variables to mask in all output, one a line
  preserve-counts:
    description: If true, keep every group's live count. If false, not even that of a group with a scaling block
  preflight:
    description: If true, also refuse what cannot be checked or does not fit. If false, refuse nothing before the first write
  pin-images:
    description: If true, every image tag must be pinned to its digest. If false, none is

  # Verdict
  timeout:
    description: Give up after this long, as in 10m
  progress-timeout:
    description: Give up after this long without progress
  placement-timeout:
    description: End as unplaced after this long without room
  max-failures:
    description: End as failed when this many allocations in one slot have failed in a row
  checks:
    description: What to do about health checks that cannot be read, one of auto, required and optional
  job-version:
    description: The version that wait judges or promote promotes
  detach:
    description: If true, submit the job and do not wait for a verdict
  follow:
    description: If true, stream the tasks' logs while waiting
  fail-on-changes:
    description: If true, plan fails when Nomad does not run what the jobspecs say

  # Releases
  first:
    description: Jobspecs to take in order before the rest, one a line
  plan:
    description: The result file of a plan. Apply exactly that, or nothing
  check-index:
    description: Register only if the job's modify index is still this, as plan's check-index output gave it
  canary:
    description: What to do once canaries are healthy, one of hold, promote and wait
  soak:
    description: Once healthy, it must stay so for this long
  verify:
    description: A shell command that must succeed against the canaries, or else the finished rollout
  verify-job:
    description: Run that command for these jobs only, one a line
  verify-timeout:
    description: How long that command may take
  rollback:
    description: If true, a red run takes back the whole release. If false, not even the job that failed
  rollback-timeout:
    description: How long each job's rollback may take, ours or auto_revert's, on top of timeout
  parallel:
    description: If true, run the jobs together and not in order
  rerun:
    description: If true, force a new version of a job that has not changed
  retry-failed:
    description: If false, do not try again a job whose identical current version has failed
  prune:
    description: If true, stop the jobs that have left the project, once the rest has passed
  commit:
    description: The commit to record for this release, if not the workflow's

  # Probes and metrics
  probe:
    description: URLs to send steady GETs to through the whole run, one a line
  probe-header:
    description: Headers for those requests, each a name, a colon and a value, one a line
  probe-rate:
    description: Requests a second, to each URL
  probe-settle:
    description: How long to go on probing after the last old allocation has ended, and on canaries
  max-loss:
    description: The share of requests that the changeover may lose, as in 1%
  probes:
    description: If false, skip the project's probes
  metrics:
    description: If false, skip the project's metrics
  prometheus-address:
    description: Prometheus's address, for the project's metrics. Pass its token as PROMETHEUS_TOKEN in env

  # promote, rollback, stop and status
  history:
    description: If true, status lists each job's releases
  from:
    description: The result file of an earlier run, whose canaries to promote or whose changes to undo
  to:
    description: The version that rollback goes to, if not the last good one
  purge:
    description: If true, remove a stopped job from Nomad once its tasks have ended
  if-exists:
    description: If true, stop passes when there is no such job
  children:
    description: If true, stop the running children of a periodic or parameterized job. If false, do not wait for them

  # dispatch
  meta:
    description: Metadata for the child job, or for a drain, as KEY=VALUE, one a line
  payload:
    description: The file that holds the child's payload
  idempotency-token:
    description: Dispatches with the same token share one child

  # drain and undrain
  deadline:
    description: Kill what is still on the node after this long
  no-deadline:
    description: If true, never kill what is still on the node
  force:
    description: If true, kill everything on the node now
  ignore-system:
    description: If true, leave system jobs running
  keep-ineligible:
    description: If true, keep the node out of scheduling when its drain is cancelled
  message:
    description: A message to store with the drain
  dry-run:
    description: If true, say what drain, rollback, restart or stop would do, and change nothing

  # prune
  "yes":
    description: If true, really remove the nodes
  down-for:
    description: Take only nodes that have been down for this long
  include-undrained:
    description: If true, also take nodes that went down without a drain
  max:
    description: Refuse to remove more nodes than this
  datacenter:
    description: Only nodes in these datacenters, one pattern a line
  node-pool:
    description: Only nodes in these pools, one pattern a line
  class:
    description: Only nodes of these classes, one pattern a line
  name:
    description: Only nodes with these names, one pattern a line

  # Reports
  junit:
    description: Write JUnit XML to this file
  result:
    description: Write the result as JSON to this file
  summary:
    description: Write the Markdown summary to this file too
  show-values:
    description: If true, show in diffs and logs the values that would be hidden
  ui-url:
    description: Where links to Nomad's UI point, if not to its API's address

outputs:
  outcome:
    description: passed, awaiting_promotion, detached, failed, unplaced, timed_out, superseded, invalid, unknown or interrupted
    value: ${{ steps.gate.outputs.outcome }}
  job-id:
    description: The job's ID. Of several jobs, the one that decided the outcome
    value: ${{ steps.gate.outputs.job-id }}
  job-version:
    description: The version of that job that was judged
    value: ${{ steps.gate.outputs.job-version }}
  deployment-id:
    description: The deployment of that version, if it has one
    value: ${{ steps.gate.outputs.deployment-id }}
  changed:
    description: true if the run changed anything, or under plan if a deploy would, and otherwise false
    value: ${{ steps.gate.outputs.changed }}
  message:
    description: The run in one line, with the cause if it did not pass. It can quote a task, so pass it on through env
    value: ${{ steps.gate.outputs.message }}
  rolled-back:
    description: true if the run took a job back and every rollback passed, and otherwise false
    value: ${{ steps.gate.outputs.rolled-back }}
  check-index:
    description: After plan, the job's modify index, for the check-index input of a deploy
    value: ${{ steps.gate.outputs.check-index }}
  url:
    description: The page of the job or node in Nomad's UI, for environment.url
    value: ${{ steps.gate.outputs.url }}

runs:
  using: composite
  steps:
    - id: cache
      if: inputs.binary == '' && inputs.cache != 'false'
      shell: bash
      run: exec "$BASH" "$GITHUB_ACTION_PATH/action/install.sh" --describe-cache
    - if: steps.cache.outputs.key != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        key: ${{ steps.cache.outputs.key }}
        path: ${{ steps.cache.outputs.path }}

    - id: gate
      shell: bash
      # A cancelled run signals only this process, so each shell hands over with exec.
      run: exec "$BASH" "$GITHUB_ACTION_PATH/action/run.sh"
      env:
        GATE_INPUT_COMMAND: ${{ inputs.command }}
        GATE_INPUT_ENV: ${{ inputs.env }}
        GATE_INPUT_CONFIG: ${{ inputs.config }}
        GATE_INPUT_JOBSPEC: ${{ inputs.jobspec }}
        GATE_INPUT_JOB: ${{ inputs.job }}
        GATE_INPUT_NODE: ${{ inputs.node }}
        GATE_INPUT_ARGS: ${{ inputs.args }}
        GATE_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        GATE_INPUT_BINARY: ${{ inputs.binary }}
        GATE_INPUT_ADDRESS: ${{ inputs.address }}
        GATE_INPUT_REGION: ${{ inputs.region }}
        GATE_INPUT_NAMESPACE: ${{ inputs.namespace }}
        GATE_INPUT_TOKEN: ${{ inputs.token }}
        GATE_INPUT_CA_CERT: ${{ inputs.ca-cert }}
        GATE_INPUT_CLIENT_CERT: ${{ inputs.client-cert }}
        GATE_INPUT_CLIENT_KEY: ${{ inputs.client-key }}
        GATE_INPUT_TLS_SERVER_NAME: ${{ inputs.tls-server-name }}
        GATE_INPUT_AUTH_METHOD: ${{ inputs.auth-method }}
        GATE_INPUT_OIDC_AUDIENCE: ${{ inputs.oidc-audience }}
        GATE_INPUT_RETRY_FOR: ${{ inputs.retry-for }}
        GATE_INPUT_CONSUL_ADDRESS: ${{ inputs.consul-address }}
        GATE_INPUT_CONSUL_TOKEN: ${{ inputs.consul-token }}
        GATE_INPUT_CONSUL_CA_CERT: ${{ inputs.consul-ca-cert }}
        GATE_INPUT_CONSUL_CLIENT_CERT: ${{ inputs.consul-client-cert }}
        GATE_INPUT_CONSUL_CLIENT_KEY: ${{ inputs.consul-client-key }}
        GATE_INPUT_CONSUL_TLS_SERVER_NAME: ${{ inputs.consul-tls-server-name }}
        GATE_INPUT_VAR: ${{ inputs.var }}
        GATE_INPUT_VAR_FILE: ${{ inputs.var-file }}
        GATE_INPUT_SENSITIVE_VAR: ${{ inputs.sensitive-var }}
        GATE_INPUT_PRESERVE_COUNTS: ${{ inputs.preserve-counts }}
        GATE_INPUT_PREFLIGHT: ${{ inputs.preflight }}
        GATE_INPUT_PIN_IMAGES: ${{ inputs.pin-images }}
        GATE_INPUT_TIMEOUT: ${{ inputs.timeout }}
        GATE_INPUT_PROGRESS_TIMEOUT: ${{ inputs.progress-timeout }}
        GATE_INPUT_PLACEMENT_TIMEOUT: ${{ inputs.placement-timeout }}
        GATE_INPUT_MAX_FAILURES: ${{ inputs.max-failures }}
        GATE_INPUT_CHECKS: ${{ inputs.checks }}
        GATE_INPUT_JOB_VERSION: ${{ inputs.job-version }}
        GATE_INPUT_DETACH: ${{ inputs.detach }}
        GATE_INPUT_FOLLOW: ${{ inputs.follow }}
        GATE_INPUT_FAIL_ON_CHANGES: ${{ inputs.fail-on-changes }}
        GATE_INPUT_FIRST: ${{ inputs.first }}
        GATE_INPUT_PLAN: ${{ inputs.plan }}
        GATE_INPUT_CHECK_INDEX: ${{ inputs.check-index }}
        GATE_INPUT_CANARY: ${{ inputs.canary }}
        GATE_INPUT_SOAK: ${{ inputs.soak }}
        GATE_INPUT_VERIFY: ${{ inputs.verify }}
        GATE_INPUT_VERIFY_JOB: ${{ inputs.verify-job }}
        GATE_INPUT_VERIFY_TIMEOUT: ${{ inputs.verify-timeout }}
        GATE_INPUT_ROLLBACK: ${{ inputs.rollback }}
        GATE_INPUT_ROLLBACK_TIMEOUT: ${{ inputs.rollback-timeout }}
        GATE_INPUT_PARALLEL: ${{ inputs.parallel }}
        GATE_INPUT_RERUN: ${{ inputs.rerun }}
        GATE_INPUT_RETRY_FAILED: ${{ inputs.retry-failed }}
        GATE_INPUT_PRUNE: ${{ inputs.prune }}
        GATE_INPUT_COMMIT: ${{ inputs.commit }}
        GATE_INPUT_PROBE: ${{ inputs.probe }}
        GATE_INPUT_PROBE_HEADER: ${{ inputs.probe-header }}
        GATE_INPUT_PROBE_RATE: ${{ inputs.probe-rate }}
        GATE_INPUT_PROBE_SETTLE: ${{ inputs.probe-settle }}
        GATE_INPUT_MAX_LOSS: ${{ inputs.max-loss }}
        GATE_INPUT_PROBES: ${{ inputs.probes }}
        GATE_INPUT_METRICS: ${{ inputs.metrics }}
        GATE_INPUT_PROMETHEUS_ADDRESS: ${{ inputs.prometheus-address }}
        GATE_INPUT_HISTORY: ${{ inputs.history }}
        GATE_INPUT_FROM: ${{ inputs.from }}
        GATE_INPUT_TO: ${{ inputs.to }}
        GATE_INPUT_PURGE: ${{ inputs.purge }}
        GATE_INPUT_IF_EXISTS: ${{ inputs.if-exists }}
        GATE_INPUT_CHILDREN: ${{ inputs.children }}
        GATE_INPUT_META: ${{ inputs.meta }}
        GATE_INPUT_PAYLOAD: ${{ inputs.payload }}
        GATE_INPUT_IDEMPOTENCY_TOKEN: ${{ inputs.idempotency-token }}
        GATE_INPUT_DEADLINE: ${{ inputs.deadline }}
        GATE_INPUT_NO_DEADLINE: ${{ inputs.no-deadline }}
        GATE_INPUT_FORCE: ${{ inputs.force }}
        GATE_INPUT_IGNORE_SYSTEM: ${{ inputs.ignore-system }}
        GATE_INPUT_KEEP_INELIGIBLE: ${{ inputs.keep-ineligible }}
        GATE_INPUT_MESSAGE: ${{ inputs.message }}
        GATE_INPUT_DRY_RUN: ${{ inputs.dry-run }}
        GATE_INPUT_YES: ${{ inputs.yes }}
        GATE_INPUT_DOWN_FOR: ${{ inputs.down-for }}
        GATE_INPUT_INCLUDE_UNDRAINED: ${{ inputs.include-undrained }}
        GATE_INPUT_MAX: ${{ inputs.max }}
        GATE_INPUT_DATACENTER: ${{ inputs.datacenter }}
        GATE_INPUT_NODE_POOL: ${{ inputs.node-pool }}
        GATE_INPUT_CLASS: ${{ inputs.class }}
        GATE_INPUT_NAME: ${{ inputs.name }}
        GATE_INPUT_JUNIT: ${{ inputs.junit }}
        GATE_INPUT_RESULT: ${{ inputs.result }}
        GATE_INPUT_SUMMARY: ${{ inputs.summary }}
        GATE_INPUT_SHOW_VALUES: ${{ inputs.show-values }}
        GATE_INPUT_UI_URL: ${{ inputs.ui-url }}

    # A deploy that failed has paid for the build too.
    - if: ${{ !cancelled() && steps.cache.outputs.key != '' && steps.gate.outputs.built == 'true' }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        key: ${{ steps.cache.outputs.key }}
        path: ${{ steps.cache.outputs.path }}
