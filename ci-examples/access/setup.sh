#!/bin/sh
# setup.sh github|gitlab OWNER/REPOSITORY [--previews]
#
# Lets that repository's pipelines log in to Nomad with no stored secret. Run it with a management
# token in NOMAD_TOKEN. It can be run again, and for more repositories, which then share the roles.
#
#   Role        For                                          May
#   ci-deploy   the production environment, on main          deploy to the default namespace
#   ci-plan     any pipeline of the repository               plan there
#   ci-preview  pull and merge requests, with --previews     deploy to the preview namespace
set -eu
cd "$(dirname "$0")"
platform=${1:-} repository=${2:-}

# Whoever opens a pull request can edit its pipeline, and so name any environment. They cannot choose the ref.
case $#:$platform:${3:-} in
  2:github: | 3:github:--previews)
    ours="value.repository == \"$repository\""
    deploys='value.environment == "production" and value.ref == "refs/heads/main"'
    previews='value.event_name == "pull_request"'
    ;;
  2:gitlab: | 3:gitlab:--previews)
    ours="value.project_path == \"$repository\""
    deploys='value.environment == "production" and value.ref == "main" and value.ref_type == "branch"'
    # A merge request's ref is its source branch, which in a fork can be called main too.
    deploys="$deploys"' and value.ref_protected == "true" and value.pipeline_source != "merge_request_event"'
    previews='value.pipeline_source == "merge_request_event"'
    ;;
  *)
    echo "usage: setup.sh github|gitlab OWNER/REPOSITORY [--previews]" >&2
    exit 2
    ;;
esac

add_policy() {
  nomad acl policy apply "ci-$1" "$1.policy.hcl"
}

# add_role NAME SELECTOR: gives the policy of that name to logins whose claims match.
add_role() {
  nomad acl role info -by-name "ci-$1" >/dev/null 2>&1 || nomad acl role create -name "ci-$1" -policy "ci-$1"
  rule="ci-$1 for $platform $repository"
  for id in $(nomad acl binding-rule list -t "{{range .}}{{if eq .Description \"$rule\"}}{{.ID}} {{end}}{{end}}"); do
    nomad acl binding-rule delete "$id"
  done
  nomad acl binding-rule create -description "$rule" -auth-method "$platform" \
    -bind-type role -bind-name "ci-$1" -selector "$2"
}

if nomad acl auth-method info "$platform" >/dev/null 2>&1; then
  echo "The auth method $platform exists, and is left as it is."
else
  nomad acl auth-method create -name "$platform" -type JWT -token-locality local -max-token-ttl 1h \
    -config "@$platform.auth-method.json"
fi

add_policy deploy
add_role deploy "$ours and $deploys"

if [ "${3:-}" = --previews ]; then
  nomad namespace apply preview.namespace.hcl
  add_policy preview
  add_role preview "$ours and $previews"
fi

if ! add_policy plan; then
  echo "Deploys are set up, and plans are not. Before Nomad 1.11.2 there is no plan-job:" >&2
  echo "a token that can plan can deploy. See ci-examples/README.md for the choices." >&2
  exit 1
fi
add_role plan "$ours"
