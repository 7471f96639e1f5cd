# Runs in a sandbox, in /workspace. Commits the files as they are and leaves the commit in /snapshot/bundle.
# It uses the repository at /snapshot, so nothing that was done to /workspace/.git can change the result.
#
#   bash snapshot.sh set-up|agent START_COMMIT [SUBMODULE_PATH...]
#
# Prints fields that each end in NUL: the commit, the state of the submodules, then any paths left out.
set -euo pipefail
after=$1 start=$2
shift 2

submodules= nested=()
for path; do
    [[ -e $path/.git ]] || continue
    state=$(git -C "$path" status --porcelain --untracked-files=no --ignore-submodules=dirty 2>&1) || true
    [[ -z $state ]] || submodules+="$path: ${state//$'\n'/,}"$'\n'
    # New files there are often only build output, so they are named but do not stop the run.
    git -C "$path" ls-files -z --others --exclude-standard --directory >/snapshot/changed || true
    mapfile -d '' -n 100 changed </snapshot/changed
    nested+=("${changed[@]/#/"$path"/}")
done

export GIT_DIR=/snapshot GIT_WORK_TREE=/workspace
[[ ! -e /snapshot/index.lock && ! -e /snapshot/bundle.lock ]] || rm -f /snapshot/*.lock

# `git add --all` would be shorter, but it compresses every file of a checkout that is under a second old.
list() { git ls-files -z --exclude-standard "$@"; }
record() { git update-index -z --add --remove --replace --stdin; }
git diff-files -z --name-only --diff-filter=D | git update-index -z --force-remove --stdin

if [[ $after == set-up ]]; then
    # What set-up made is no part of the change, and the agent's own git should say the same.
    list --others --directory --no-empty-directory |
        sed -z 's/[][*?\\ ]/\\&/g; s/\n/?/g; s|^|/|' | tr '\0' '\n' >>/snapshot/info/exclude
    cp /snapshot/info/exclude .git/info/exclude || true
    list --modified | record
else
    list --modified --others >/snapshot/changed
    record </snapshot/changed
    mapfile -d '' changed </snapshot/changed
    for path in "${changed[@]}"; do
        [[ $path != */ ]] || nested+=("$path")  # a repository of its own, which git has passed over
    done
    # An ignored file counts if the agent added it by force.
    GIT_INDEX_FILE=/workspace/.git/index list --cached --ignored | record || true
fi

commit=$(git commit-tree -p "$start" -m Snapshot "$(git write-tree)")
echo "$commit" >/snapshot/refs/heads/snapshot
git bundle create --quiet /snapshot/bundle snapshot "^$start"
printf '%s\0' "$commit" "$submodules" "${nested[@]}"
