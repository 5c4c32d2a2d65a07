# Changes a secret that web reads when it starts, and replaces web's allocations by a rollout.
# Give it a schedule on main that sets ROTATE to true. The setup is that of deploy.gitlab-ci.yml.

rotate:
  image: REGISTRY/OWNER/nomad-gate:0.2.0
  id_tokens:
    NOMAD_LOGIN_TOKEN:
      aud: nomad
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $ROTATE == "true"
  environment: production
  script:
    # Your own script. A template that reads the secret needs change_mode = "noop", or Nomad
    # restarts every task by itself.
    - ./secret.sh add-new
    - nomad-gate restart --env production web --soak 2m --auth-method gitlab --junit nomad-gate.xml
    # Reached only if every allocation is healthy with the new secret.
    - ./secret.sh revoke-old
  artifacts:
    when: always
    reports:
      junit: nomad-gate.xml
