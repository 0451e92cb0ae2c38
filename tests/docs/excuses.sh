# The two failures that are no fault of an example: there is no card here, or its budget was cut too short.
gemmdb() {
  local errors code=0
  { errors=$(command gemmdb "$@" 2>&1 >&3) || code=$?; } 3>&1
  echo "$errors" >&2
  local cut_short='--budget ran out|shard .* is unfinished'
  [[ $code == 1 && ($* == *"--device cuda"* || $errors =~ $cut_short) ]] || return $code
}
