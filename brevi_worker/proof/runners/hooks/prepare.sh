# Runs a check's command, given as arguments, in such a way that Python and Node load the hooks even where the
# repository's scripts use PYTHONPATH or NODE_OPTIONS themselves. It also puts the shims of `go` and `cargo` on PATH.

hooks=/run/brevi/hooks
shims=$BREVI_REPORT_FOLDER/shims

# The lines of the command, and of the scripts near the top of the tree, that name either variable.
find_mentions() {
    pattern='PYTHONPATH|NODE_OPTIONS|node .*-permission'
    printf '%s\n' "$*" | grep -E "$pattern"
    find . -maxdepth 3 \( -name .git -o -name node_modules -o -name '*venv' \) -prune -o -type f -size -256k \
        \( ! -name '*.*' -o -name '*.mk' -o -name '*sh' -o -name package.json -o -name '*.toml' -o -name '.env*' \
        -o -name 'Taskfile.*' -o -name tasks.py \) -exec grep -hIE "$pattern" {} +
}

is_mentioned() {
    printf '%s\n' "$mentions" | grep -qE "$1"
}

# With `NAME ?= x`, `${NAME:-x}` or `$NAME:x`, a script does something else once the variable has a value.
is_read() {
    is_mentioned "[$][{(]?$1|$1 *[?]=|def +$1"
}

# Each shim puts the hook back into the variable at the last moment. See shim.sh.
add_shims() {
    mkdir -p "$shims"
    for program; do
        if command -v "$program" >/dev/null; then
            printf '#!/bin/sh\n. %s/shim.sh\n' "$hooks" >"$shims/$program"
        fi
    done
    chmod +x "$shims"/*
}

# A virtual environment's programs are often called by path, which no shim sees. Python runs this line as it starts;
# outside a check, it does nothing.
add_to_virtual_environments() {
    line="import os, sys; is_wanted = 'BREVI_REPORT_FOLDER' in os.environ and 'brevi_start' not in sys.modules"
    line="$line; is_wanted and sys.path.append('$hooks/python/path'); is_wanted and __import__('brevi_start')"
    {
        find . -maxdepth 4 \( -name .git -o -name node_modules \) -prune -o -name pyvenv.cfg -print
        find "$HOME" -maxdepth 5 -name pyvenv.cfg
    } | while read -r marker; do
        for packages in "${marker%/*}"/lib/*/site-packages; do
            printf '%s\n' "$line" >"$packages/brevi-hooks.pth"
        done
    done
}

# Not for a tool that is missing, since a script may ask whether it is there.
add_reporting_shims() {
    for tool in go cargo; do
        if command -v "$tool" >/dev/null; then
            export PATH="$hooks/shims/$tool:$PATH"
        fi
    done
}

prepare() {
    add_reporting_shims
    mentions=$(find_mentions "$@")
    if is_mentioned PYTHONPATH; then
        add_shims python python3 pytest py.test coverage tox nox
        add_to_virtual_environments
        if is_read PYTHONPATH && [ "$PYTHONPATH" = "$hooks/python/path" ]; then
            unset PYTHONPATH
        else
            add_shims uv uvx poetry pdm hatch pipenv
        fi
    fi
    if is_mentioned 'NODE_OPTIONS|-permission'; then
        add_shims node
        if { is_read NODE_OPTIONS || is_mentioned 'node .*-permission'; } &&
            [ "$NODE_OPTIONS" = "--require=$hooks/node/start.cjs" ]; then
            unset NODE_OPTIONS
        fi
    fi
    if [ -n "$mentions" ]; then
        export BREVI_SHIMS="$shims"
        export PATH="$shims:$PATH"
    fi
}

prepare "$@" 2>/dev/null # where a road cannot be laid, the check runs without it
exec "$@"
