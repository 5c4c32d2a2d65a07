# Runs a copy of the service for each merge request. GitLab removes it when that is merged or closed.
# It needs `access/setup.sh gitlab GROUP/PROJECT --previews`, and NOMAD_ADDR as a CI/CD variable.

.nomad-gate:
  image: REGISTRY/OWNER/nomad-gate:0.2.0
  id_tokens:
    NOMAD_LOGIN_TOKEN:
      aud: nomad
  stage: deploy
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  resource_group: preview-$CI_MERGE_REQUEST_IID
  variables:
    # Your own job pushes this image, in the build stage.
    NOMAD_VAR_image: $CI_REGISTRY_IMAGE:$CI_COMMIT_SHA
    NOMAD_NAMESPACE: preview

preview:
  extends: .nomad-gate
  environment:
    name: preview/$CI_MERGE_REQUEST_IID
    url: $NOMAD_GATE_URL
    on_stop: remove-preview
  script:
    - nomad-gate deploy preview.nomad.hcl --var "pr=$CI_MERGE_REQUEST_IID" --auth-method gitlab --dotenv nomad-gate.env
  artifacts:
    when: always
    reports:
      dotenv: nomad-gate.env

remove-preview:
  extends: .nomad-gate
  when: manual
  # Otherwise no pipeline could finish while its preview runs.
  allow_failure: true
  environment:
    name: preview/$CI_MERGE_REQUEST_IID
    action: stop
  variables:
    # The branch may be gone by then.
    GIT_STRATEGY: none
  script:
    - nomad-gate stop "web-$CI_MERGE_REQUEST_IID" --purge --if-exists --auth-method gitlab
