# Sourced by the with-* scripts. It runs the script again with a network of its own, which has
# nothing but loopback, and gives it a folder, $home, and daemons that end when it does.
# Needs root, and Debian's iproute2.
set -euo pipefail
if [ "${TEST_SCHEDULER:-}" != "${0##*with-}" ]; then
  TEST_SCHEDULER=${0##*with-} exec unshare --net --mount "$0" "$@"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # or getaddrinfo takes the machine to have no IPv4

home=$(mktemp -d)
chmod 755 "$home"
host=$(hostname -s)
daemons=()

end_jobs() { :; }
finish() {
  end_jobs >/dev/null 2>&1 || true
  for ((i = ${#daemons[@]} - 1; i >= 0; i--)); do
    kill "${daemons[i]}" 2>/dev/null && wait "${daemons[i]}" || true
  done
  rm -rf "$home"
}
trap finish EXIT

# needs PACKAGES PROGRAM...
needs() {
  for program in "${@:2}"; do
    command -v "$program" >/dev/null || { echo "$program is missing: install $1" >&2 && exit 1; }
  done
}

daemon() {
  "$@" >>"$home/log" 2>&1 &
  daemons+=($!)
}

# Try a command until it succeeds, for two minutes.
await() {
  local deadline=$((SECONDS + 120))
  until "$@" >>"$home/log" 2>&1; do
    if [ $SECONDS -gt $deadline ]; then
      tail -n 50 "$home/log" >&2
      exit 1
    fi
    sleep 0.5
  done
}
