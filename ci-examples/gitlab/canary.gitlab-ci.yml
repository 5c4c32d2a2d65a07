# Starts a canary and tests it, then waits for a person to promote exactly that version.
# The setup is that of deploy.gitlab-ci.yml. smoke.sh needs a runner that reaches the nodes.

stages: [build, canary, promote]

.nomad-gate:
  image: REGISTRY/OWNER/nomad-gate:0.1.0
  id_tokens:
    NOMAD_LOGIN_TOKEN:
      aud: nomad
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == "main"
  environment: production
  resource_group: production
  timeout: 1h
  variables:
    # Your own job pushes this image, in the build stage.
    NOMAD_VAR_image: $CI_REGISTRY_IMAGE:$CI_COMMIT_SHA
  before_script:
    # --preflight and --pin-images read the registry with this login. It lasts as long as the job.
    - export DOCKER_CONFIG="$(mktemp -d)"
    - >
      printf '{"auths":{"%s":{"auth":"%s"}}}' "$CI_REGISTRY"
      "$(printf %s "$CI_REGISTRY_USER:$CI_REGISTRY_PASSWORD" | base64 | tr -d '\n')" >"$DOCKER_CONFIG/config.json"
  artifacts:
    when: always
    reports:
      junit: nomad-gate.xml

canary:
  extends: .nomad-gate
  stage: canary
  script:
    - >
      nomad-gate deploy jobs/migrate.nomad.hcl jobs/web.nomad.hcl --var canaries=1
      --canary hold --verify ./smoke.sh --soak 2m --checks required --retry-failed --rollback
      --auth-method gitlab --preflight --pin-images --junit nomad-gate.xml --result canary.json
  artifacts:
    paths: [canary.json]

promote:
  extends: .nomad-gate
  stage: promote
  when: manual
  # Without this, a failed promotion leaves the pipeline green.
  allow_failure: false
  script:
    - nomad-gate promote --from canary.json --checks required --rollback --auth-method gitlab --junit nomad-gate.xml
