# Plans on a merge request and deploys on the default branch. It logs in with an ID token, so it
# stores no secret. Set NOMAD_ADDR in the project's CI/CD variables.

.nomad-gate:
  image: REGISTRY/OWNER/nomad-gate:0.1.0
  id_tokens:
    NOMAD_LOGIN_TOKEN:
      aud: nomad
  variables:
    NOMAD_VAR_release: $CI_COMMIT_SHORT_SHA

plan:
  extends: .nomad-gate
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - nomad-gate plan web.nomad.hcl --auth-method gitlab --summary plan.md
  artifacts:
    when: always
    expose_as: Nomad plan
    paths: [plan.md]

deploy:
  extends: .nomad-gate
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  environment: production
  resource_group: production
  # Longer than --timeout and the rollback's 10m together, so that the reports are written.
  timeout: 30m
  script:
    - >
      nomad-gate deploy web.nomad.hcl --auth-method gitlab --timeout 15m --rollback
      --junit nomad-gate.xml --dotenv nomad-gate.env
  artifacts:
    when: always
    reports:
      junit: nomad-gate.xml
      dotenv: nomad-gate.env
