# A button that takes jobs back to their last good release: run a new pipeline on main, and fill in
# ROLLBACK_JOBS. Pressing it twice goes back once. The setup is that of deploy.gitlab-ci.yml.

variables:
  ROLLBACK_JOBS:
    value: ""
    description: The IDs of the jobs to roll back, with spaces between them

rollback:
  image: REGISTRY/OWNER/nomad-gate:0.1.0
  id_tokens:
    NOMAD_LOGIN_TOKEN:
      aud: nomad
  rules:
    - if: $CI_PIPELINE_SOURCE == "web" && $ROLLBACK_JOBS != ""
  environment: production
  # No resource_group: this must not queue behind the deploy that it is to undo.
  timeout: 30m
  script:
    - nomad-gate rollback --auth-method gitlab --timeout 15m --junit nomad-gate.xml -- $ROLLBACK_JOBS
  artifacts:
    when: always
    reports:
      junit: nomad-gate.xml
