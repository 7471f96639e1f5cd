# Debian's launcher reads this in the sandboxes of a worker that runs as root. There Chromium cannot build a sandbox
# of its own within brevi's, and would refuse to start.
export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox"
