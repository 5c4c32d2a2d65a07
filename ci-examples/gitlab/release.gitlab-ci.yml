# Starts canaries and checks them, then waits for a person to promote exactly that version.
# web.nomad.hcl asks for canaries. Set NOMAD_ADDR and NOMAD_TOKEN in the project's CI/CD variables.

stages: [canary, promote]

workflow:
  rules:
    - if: $CI_COMMIT_TAG

.nomad-gate:
  image: REGISTRY/OWNER/nomad-gate:0.1.0
  environment: production
  resource_group: production
  timeout: 45m
  artifacts:
    when: always
    reports:
      junit: nomad-gate.xml

canary:
  extends: .nomad-gate
  stage: canary
  script:
    - >
      nomad-gate deploy migrate.nomad.hcl web.nomad.hcl --var "release=$CI_COMMIT_TAG"
      --canary hold --verify ./smoke.sh --soak 2m --rollback
      --junit nomad-gate.xml --dotenv nomad-gate.env
  artifacts:
    reports:
      dotenv: nomad-gate.env

promote:
  extends: .nomad-gate
  stage: promote
  when: manual
  script:
    - >
      nomad-gate promote "$NOMAD_GATE_JOB_ID" --job-version "$NOMAD_GATE_JOB_VERSION" --rollback
      --junit nomad-gate.xml
