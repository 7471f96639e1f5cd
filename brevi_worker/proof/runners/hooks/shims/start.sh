# The body of each shim. `tool` names the program that it stands before on PATH.

# The program, and every test that it starts, gets PATH without the shim. So a `go test` or `cargo test` that a
# test runs is neither changed nor counted.
shims=/run/brevi/hooks/shims
padded=:$PATH:
while :; do
    case $padded in
    *":$shims/$tool:"*) padded=${padded%%":$shims/$tool:"*}:${padded#*":$shims/$tool:"} ;;
    *) break ;;
    esac
done
padded=${padded#:}
PATH=${padded%:}

if [ -d "${BREVI_SHIM_REPORTS-}" ] && [ -x "${BREVI_SHIM_PYTHON-}" ]; then
    start="import sys; sys.path.append('/run/brevi/hooks'); from shims.${tool}_shim import main; main(sys.argv[1:])"
    for argument; do
        [ "$argument" != test ] || exec "$BREVI_SHIM_PYTHON" -I -S -B -c "$start" "$@"
    done
fi
exec "$tool" "$@"
