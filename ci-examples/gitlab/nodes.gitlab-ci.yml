# Patches the nodes that a person names, one at a time, and prunes departed nodes on a schedule.
# Set NOMAD_ADDR as a CI/CD variable, and NOMAD_TOKEN as a protected one, which merge requests do not get.

variables:
  NODES:
    value: ""
    description: The nodes to patch, with spaces between them

.nomad-gate:
  image: REGISTRY/OWNER/nomad-gate:0.2.0
  resource_group: nodes
  artifacts:
    when: always
    reports:
      junit: reports/*.xml

patch:
  extends: .nomad-gate
  rules:
    - if: $CI_PIPELINE_SOURCE == "web" && $NODES != ""
  timeout: 6h
  # patch-node.sh is your own, and returns once the machine is back. Any failure ends the loop.
  script:
    - |
      for node in $NODES; do
        nomad-gate drain "$node" --ignore-system --junit "reports/drain-$node.xml"
        ./patch-node.sh "$node"
        nomad-gate undrain "$node" --timeout 10m --junit "reports/undrain-$node.xml"
      done

prune:
  extends: .nomad-gate
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - nomad-gate prune --down-for 24h --yes --junit reports/prune.xml
