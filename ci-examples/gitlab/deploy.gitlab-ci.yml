# Plans on a merge request and deploys on main. It stores no Nomad token: run access/setup.sh once.
# Set NOMAD_ADDR and CONSUL_HTTP_ADDR as CI/CD variables, and CONSUL_HTTP_TOKEN as a protected one.
# For a cluster that shared runners cannot reach, add `tags` that pick a runner of your own.

.nomad-gate:
  image: REGISTRY/OWNER/nomad-gate:0.1.0
  id_tokens:
    NOMAD_LOGIN_TOKEN:
      aud: nomad
  variables:
    # Your own job pushes this image, in the build stage.
    NOMAD_VAR_image: $CI_REGISTRY_IMAGE:$CI_COMMIT_SHA
  before_script:
    # --preflight and --pin-images read the registry with this login. It lasts as long as the job.
    - export DOCKER_CONFIG="$(mktemp -d)"
    - >
      printf '{"auths":{"%s":{"auth":"%s"}}}' "$CI_REGISTRY"
      "$(printf %s "$CI_REGISTRY_USER:$CI_REGISTRY_PASSWORD" | base64 | tr -d '\n')" >"$DOCKER_CONFIG/config.json"

plan:
  extends: .nomad-gate
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - nomad-gate plan jobs/web.nomad.hcl --auth-method gitlab --preflight --pin-images --summary plan.md
  artifacts:
    when: always
    expose_as: Nomad plan
    paths: [plan.md]

deploy:
  extends: .nomad-gate
  stage: deploy
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == "main"
  environment:
    name: production
    url: $NOMAD_GATE_URL
  resource_group: production
  # Longer than --timeout and the rollback's 10m together, so that the reports are written.
  timeout: 30m
  script:
    - >
      nomad-gate deploy jobs/web.nomad.hcl --auth-method gitlab --preflight --pin-images --rollback
      --timeout 15m --junit nomad-gate.xml --dotenv nomad-gate.env
  artifacts:
    when: always
    reports:
      junit: nomad-gate.xml
      dotenv: nomad-gate.env
