# Plans a folder of jobs, and at the press of a button deploys exactly that plan or nothing.
# Retry is safe. The setup is that of deploy.gitlab-ci.yml.

.nomad-gate:
  image: REGISTRY/OWNER/nomad-gate:0.1.0
  id_tokens:
    NOMAD_LOGIN_TOKEN:
      aud: nomad
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == "main"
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
  script:
    - >
      nomad-gate plan jobs/ --var-file prod.hcl --result plan.json
      --auth-method gitlab --preflight --pin-images --summary plan.md
  artifacts:
    when: always
    paths: [plan.json, plan.md]

deploy:
  extends: .nomad-gate
  stage: deploy
  when: manual
  # Without this, a manual job that fails leaves the pipeline green.
  allow_failure: false
  environment: production
  resource_group: production
  timeout: 1h
  script:
    - >
      nomad-gate deploy jobs/ --var-file prod.hcl --plan plan.json --first jobs/migrate.nomad.hcl
      --parallel --retry-failed --rollback
      --auth-method gitlab --preflight --pin-images --junit nomad-gate.xml
  artifacts:
    when: always
    reports:
      junit: nomad-gate.xml
