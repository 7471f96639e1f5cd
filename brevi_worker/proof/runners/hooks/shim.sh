# The body of each shim that prepare.sh puts on PATH. It adds the hook to whatever a script has made of PYTHONPATH or
# NODE_OPTIONS, and becomes the real program.

# The shims leave PATH first: a version manager such as pyenv searches it again, and would come back here.
rest=$PATH:
PATH=
while [ -n "$rest" ]; do
    [ "${rest%%:*}" = "${0%/*}" ] || PATH=$PATH${rest%%:*}:
    rest=${rest#*:}
done
PATH=${PATH%:}

if [ -n "$BREVI_REPORT_FOLDER" ] && [ -z "$BREVI_INSIDE_RUNNER" ]; then
    case "${0##*/} $NODE_OPTIONS $* " in
    node\ *-permission\ *) ;; # such a process may not read the hook
    node\ */run/brevi/hooks/node/start.cjs*) ;;
    node\ *) export NODE_OPTIONS="--require=/run/brevi/hooks/node/start.cjs${NODE_OPTIONS:+ $NODE_OPTIONS}" ;;
    *) export PYTHONPATH="/run/brevi/hooks/python/path${PYTHONPATH:+:$PYTHONPATH}" ;;
    esac
fi
exec "${0##*/}" "$@"
