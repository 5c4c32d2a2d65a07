#!/usr/bin/env bash
# Turns the action's inputs, which arrive as GATE_INPUT_* variables, into a nomad-gate command line
# and becomes that command. No input is evaluated or printed. Keep to bash 3.2, which macOS has.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

# end OUTCOME EXIT_CODE MESSAGE: an ending before the binary can report for itself.
end() {
  echo "::error title=nomad-gate::$3"
  [[ -z ${GITHUB_OUTPUT:-} ]] || printf 'outcome=%s\nchanged=false\n' "$1" >>"$GITHUB_OUTPUT"
  exit "$2"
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

take command && trim
case $value in
  deploy | run | plan | render) operands=jobspec ;;
  wait | dispatch | promote) operands=job ;;
  drain | undrain) operands=node ;;
  prune) operands='' ;;
  *) end invalid 5 "the command input must be deploy, wait, dispatch, promote, plan, render, drain, undrain or prune" ;;
esac
arguments=("$value")

# A flag that does not suit the command is passed on all the same, for the binary to refuse.
for input in auth-method oidc-audience timeout placement-timeout job-version canary soak verify \
  verify-timeout payload idempotency-token deadline message down-for max junit result summary ui-url; do
  take "$input" && trim
  [[ -z $value ]] || arguments+=("--$input=$value")
done

# Likewise a value that is neither true nor false: `dry-run: yes` must not drain anything.
for input in detach follow rollback parallel rerun no-deadline force ignore-system keep-ineligible \
  dry-run yes include-undrained; do
  take "$input" && trim
  case $value in
    '' | false | False | FALSE) ;;
    *) arguments+=("--$input=$value") ;;
  esac
done

for input in var-file var sensitive-var meta datacenter node-pool class name; do
  take_lines "$input" "--$input="
done

take args
split "$value"

# After `--`, an operand that starts with a dash is still an operand.
has_dashes=''
for value in "${arguments[@]}"; do
  [[ $value != -- ]] || has_dashes=1
done
[[ -n $has_dashes ]] || arguments+=(--)
for input in jobspec job node; do
  count=${#arguments[@]}
  take_lines "$input" ''
  [[ $input == "$operands" || ${#arguments[@]} == "$count" ]] ||
    end invalid 5 "${arguments[0]} does not take the $input input${operands:+; it takes $operands}"
done

# Any of these can hold a secret, and other processes can read a command line.
for pair in address:ADDR region:REGION namespace:NAMESPACE token:TOKEN ca-cert:CACERT \
  client-cert:CLIENT_CERT client-key:CLIENT_KEY tls-server-name:TLS_SERVER_NAME; do
  take "${pair%:*}" && trim
  [[ -z $value ]] || export "NOMAD_${pair#*:}=$value"
done

take working-directory && trim
directory=${value:-.}
[[ -d $directory ]] || end invalid 5 "the working-directory input does not name a folder"

take binary && trim
if [[ -n $value ]]; then
  [[ $value == */* || ! -f $value ]] || value=./$value
  binary=$(type -P -- "$value") || end invalid 5 "the binary input does not name an executable file"
  binary=$(CDPATH='' cd -- "$(dirname -- "$binary")" && pwd)/$(basename -- "$binary")
else
  binary=$("$BASH" "$here/install.sh") || end unknown 6 "nomad-gate could not be installed; the log says why"
fi

CDPATH='' cd -- "$directory"
# Git for Windows would otherwise rewrite any argument that looks like a Unix path.
[[ ${RUNNER_OS:-} != Windows ]] || export MSYS2_ARG_CONV_EXCL='*'
exec "$binary" "${arguments[@]}"
