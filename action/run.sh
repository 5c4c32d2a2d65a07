#!/usr/bin/env bash
# Turns the action's inputs, which arrive as GATE_INPUT_* variables, into a nomad-gate command line
# and becomes that command. No input is evaluated or printed. Keep to bash 3.2, which macOS has.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

# end OUTCOME EXIT_CODE MESSAGE: an ending before the binary can report for itself.
end() {
  echo "::error title=nomad-gate::$3"
  write_outputs "$1" "$3"
  exit "$2"
}

write_outputs() {
  printf 'outcome=%s\nchanged=false\nmessage=%s\nrolled-back=false\n' "$1" "$2" >>"${GITHUB_OUTPUT:-/dev/null}"
}

# take INPUT: moves the input into $value, so that no child process inherits it.
take() {
  local variable
  variable=GATE_INPUT_$(LC_ALL=C tr 'a-z-' 'A-Z_' <<<"$1")
  value=${!variable:-}
  unset "$variable"
}

trim() {
  value=${value#"${value%%[![:space:]]*}"}
  value=${value%"${value##*[![:space:]]}"}
}

# take_lines INPUT PREFIX: adds each line that is not blank to the arguments.
take_lines() {
  take "$1"
  local lines=$value
  while IFS= read -r value; do
    trim
    [[ -z $value ]] || arguments+=("$2$value")
  done <<<"$lines"
}

# split TEXT: adds its words to the arguments, by the shell's rules for quotes, backslashes and comments.
split() {
  local LC_ALL=C
  local rest=$1 word='' in_word='' quote='' char
  while [[ -n $rest ]]; do
    char=${rest:0:1} rest=${rest:1}
    if [[ $char == "$quote" ]]; then
      quote=''
    elif [[ $char == \\ && -z $quote && -n $rest ]] || [[ $char == \\ && $quote == \" && $rest == [\"\\\$\`$'\n']* ]]; then
      [[ $rest == $'\n'* ]] || word+=${rest:0:1} in_word=1
      rest=${rest:1}
    elif [[ -n $quote ]]; then
      word+=$char
    elif [[ $char == [\'\"] ]]; then
      quote=$char in_word=1
    elif [[ $char == [[:space:]] ]]; then
      [[ -z $in_word ]] || arguments+=("$word")
      word='' in_word=''
    elif [[ $char == '#' && -z $in_word ]]; then
      rest=${rest#"${rest%%$'\n'*}"}
    else
      word+=$char in_word=1
    fi
  done
  [[ -z $quote ]] || end invalid 5 "the args input has a quote that is never closed"
  [[ -z $in_word ]] || arguments+=("$word")
}

find_binary() {
  local printed
  take binary && trim
  if [[ -n $value ]]; then
    [[ $value == */* || ! -f $value ]] || value=./$value
    binary=$(type -P -- "$value") || end invalid 5 "the binary input does not name an executable file"
    binary=$(CDPATH='' cd -- "$(dirname -- "$binary")" && pwd)/$(basename -- "$binary")
  else
    printed=$("$BASH" "$here/install.sh") || end unknown 6 "${printed:-nomad-gate could not be installed; the log says why}"
    binary=$printed
  fi
}

set_up() {
  local variable input folder=${RUNNER_TEMP:?}/nomad-gate-bin exe=nomad-gate
  for variable in "${!GATE_INPUT_@}"; do
    input=$(LC_ALL=C tr 'A-Z_' 'a-z-' <<<"${variable#GATE_INPUT_}")
    [[ $input != binary ]] || continue
    take "$input" && trim
    # Passing over a token or a jobspec would let the step seem to have used it.
    [[ -z $value || $value == false ]] || end invalid 5 "setup only puts nomad-gate on PATH, and does not take the $input input"
  done
  find_binary
  [[ ${RUNNER_OS:-} != Windows ]] || exe=nomad-gate.exe
  mkdir -p "$folder"
  [[ $binary -ef $folder/$exe ]] || cp -f "$binary" "$folder/$exe"
  echo "$folder" >>"${GITHUB_PATH:?}"
  write_outputs passed "nomad-gate is on PATH"
  exit 0
}

take command && trim
case $value in
  deploy | run | plan | render) operands=jobspec ;;
  wait | dispatch | promote | rollback | restart | stop | status) operands=job ;;
  drain | undrain) operands=node ;;
  prune) operands='' ;;
  setup) set_up ;;
  *) end invalid 5 "the command input must be deploy, plan, render, wait, dispatch, promote, rollback, restart, stop, status, drain, undrain, prune or setup" ;;
esac
arguments=("$value")

values=(env config namespace region auth-method oidc-audience retry-for consul-address timeout progress-timeout placement-timeout max-failures
  checks job-version plan check-index canary soak verify verify-timeout rollback-timeout from to payload
  idempotency-token deadline message down-for max junit result summary ui-url commit probe-rate probe-settle max-loss prometheus-address)
switches=(preserve-counts preflight pin-images detach follow fail-on-changes rollback parallel rerun
  retry-failed purge if-exists children no-deadline force ignore-system keep-ineligible dry-run yes
  include-undrained show-values prune history probes metrics)
on_by_default=(preserve-counts preflight pin-images rollback retry-failed children prune probes metrics)
lists=(var-file var sensitive-var first verify-job probe probe-header meta datacenter node-pool class name)

# A flag that does not suit the command is passed on all the same, for the binary to refuse.
for input in "${values[@]}"; do
  take "$input" && trim
  [[ -z $value ]] || arguments+=("--$input=$value")
done

# Likewise a value that is neither true nor false: `dry-run: yes` must not drain anything.
for input in "${switches[@]}"; do
  take "$input" && trim
  case $value in
    '') ;;
    false | False | FALSE) [[ " ${on_by_default[*]} " != *" $input "* ]] || arguments+=("--$input=false") ;;
    *) arguments+=("--$input=$value") ;;
  esac
done

for input in "${lists[@]}"; do
  take_lines "$input" "--$input="
done

take args
split "$value"

# The binary's usage errors name these as inputs. What was written as a flag in args stays a flag.
export NOMAD_GATE_ACTION_INPUTS=$operands
for input in "${values[@]}" "${switches[@]}" "${lists[@]}"; do
  [[ " $value " =~ [^a-z-]--?${input}[^a-z-] ]] || NOMAD_GATE_ACTION_INPUTS+=" $input"
done

# After `--`, an operand that starts with a dash is still an operand.
has_dashes=''
for value in "${arguments[@]}"; do
  [[ $value != -- ]] || has_dashes=1
done
[[ -n $has_dashes ]] || arguments+=(--)
for input in jobspec job node; do
  count=${#arguments[@]}
  take_lines "$input" ''
  # In a project every operand is a job, and `wait` and `stop` take jobspecs too.
  [[ $input == "$operands" || ${#arguments[@]} == "$count" || "${arguments[0]}:$input" =~ ^((deploy|run|plan|render):job|(wait|stop):jobspec)$ ]] ||
    end invalid 5 "${arguments[0]} does not take the $input input${operands:+; it takes $operands}"
done

take working-directory && trim
directory=${value:-.}
[[ -d $directory ]] || end invalid 5 "the working-directory input does not name a folder"

find_binary

# Any of these can hold a secret, and other processes can read a command line.
for pair in address:NOMAD_ADDR token:NOMAD_TOKEN \
  ca-cert:NOMAD_CACERT client-cert:NOMAD_CLIENT_CERT client-key:NOMAD_CLIENT_KEY \
  tls-server-name:NOMAD_TLS_SERVER_NAME consul-token:CONSUL_HTTP_TOKEN consul-ca-cert:CONSUL_CACERT \
  consul-client-cert:CONSUL_CLIENT_CERT consul-client-key:CONSUL_CLIENT_KEY \
  consul-tls-server-name:CONSUL_TLS_SERVER_NAME; do
  take "${pair%:*}" && trim
  [[ -z $value ]] || export "${pair#*:}=$value"
  # The job's token file would win over the input.
  [[ -z $value || $pair != consul-token:* ]] || unset CONSUL_HTTP_TOKEN_FILE
done

CDPATH='' cd -- "$directory"
# Git for Windows would otherwise rewrite any argument or variable that looks like a Unix path.
# The second is a list of prefixes. It cannot be `*`, since PATH does need rewriting.
if [[ ${RUNNER_OS:-} == Windows ]]; then
  export MSYS2_ARG_CONV_EXCL='*'
  [[ ${MSYS2_ENV_CONV_EXCL:-} == '*' ]] ||
    export MSYS2_ENV_CONV_EXCL="${MSYS2_ENV_CONV_EXCL:+$MSYS2_ENV_CONV_EXCL;}NOMAD_VAR_"
fi
exec "$binary" "${arguments[@]}"
