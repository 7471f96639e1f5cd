# Read by both scripts. A line that starts with @brevi is for the host; all others are shown as they are.
set -eu
. ./settings.sh

tell() { printf '\n@brevi %s %s\n' "$1" "${2:-}"; }
step() { tell step "$1"; }
fail() { tell error "$1"; exit 1; }
has() { command -v "$1" >/dev/null; }
