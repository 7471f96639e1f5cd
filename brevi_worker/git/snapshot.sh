# Runs in a sandbox, in /workspace. Commits the files as they are and leaves the commit in /snapshot/bundle.
# It uses the repository at /snapshot, so nothing that was done to /workspace/.git can change the result.
#
#   bash snapshot.sh set-up|agent START_COMMIT [SUBMODULE_PATH...]
#
# Prints fields that each end in NUL: the commit, the state of the submodules, then any folders left out.
set -eu
after=$1 start=$2
shift 2

submodules=
for path; do
    [[ -e $path/.git ]] || continue
    state=$(git -C "$path" status --porcelain --ignore-submodules=dirty 2>&1) || true
    [[ -z $state ]] || submodules+="$path: ${state//$'\n'/,}"$'\n'
done

export GIT_DIR=/snapshot GIT_WORK_TREE=/workspace
[[ ! -e /snapshot/index.lock && ! -e /snapshot/bundle.lock ]] || rm -f /snapshot/*.lock
git update-index -q --refresh >&2 || true  # or `git add` would write every file's object again

nested=()
if [[ $after == set-up ]]; then
    # What set-up made is no part of the change, and the agent's own git should say the same.
    git ls-files -z --others --exclude-standard --directory --no-empty-directory >/snapshot/made
    sed -z 's/[][*?\\ ]/\\&/g; s/\n/?/g; s|^|/|' /snapshot/made | tr '\0' '\n' >>/snapshot/info/exclude
    cp /snapshot/info/exclude .git/info/exclude || true
    git add --update
else
    git ls-files -z --others --exclude-standard >/snapshot/new
    mapfile -d '' new </snapshot/new
    for path in "${new[@]}"; do
        [[ $path != */ ]] || nested+=("$path")  # a repository of its own, which git cannot add as files
    done
    git add --all -- . "${nested[@]/#/:(exclude,literal)}"
    # An ignored file counts if the agent added it by force.
    GIT_INDEX_FILE=/workspace/.git/index git ls-files -z --cached --ignored --exclude-standard >/snapshot/forced || true
    [[ ! -s /snapshot/forced ]] || git update-index --add --remove -z --stdin </snapshot/forced || true
fi

commit=$(git commit-tree -p "$start" -m Snapshot "$(git write-tree)")
echo "$commit" >/snapshot/refs/heads/snapshot
git bundle create --quiet /snapshot/bundle snapshot "^$start"
printf '%s\0' "$commit" "$submodules" "${nested[@]}"
