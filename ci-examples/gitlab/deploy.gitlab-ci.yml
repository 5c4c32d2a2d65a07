# Plans on a merge request, releases on main, and rolls back by a button. It stores no Nomad token: run
# access/setup.sh once. Set NOMAD_ADDR and CONSUL_HTTP_ADDR as CI/CD variables, and CONSUL_HTTP_TOKEN as a protected one.

.nomad-gate:
  image: REGISTRY/OWNER/nomad-gate:0.2.0
  id_tokens:
    NOMAD_LOGIN_TOKEN:
      aud: nomad
  variables:
    # Your own job pushes this image, in the build stage.
    NOMAD_VAR_image: $CI_REGISTRY_IMAGE:$CI_COMMIT_SHA
  stage: deploy
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == "main"
  artifacts:
    when: always
    reports:
      junit: nomad-gate.xml

plan:
  extends: .nomad-gate
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - nomad-gate plan --env production --auth-method gitlab --junit nomad-gate.xml

# Neither needs a resource_group: releases take turns by themselves, and a rollback must not queue.
release:
  extends: .nomad-gate
  environment: production
  script:
    - nomad-gate deploy --env production --auth-method gitlab --junit nomad-gate.xml

rollback:
  extends: .nomad-gate
  environment: production
  when: manual
  allow_failure: true
  script:
    - nomad-gate rollback --env production --auth-method gitlab --junit nomad-gate.xml
