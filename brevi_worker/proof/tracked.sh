# Runs in a sandbox, in one repository of /workspace. Puts its tracked files back as the index in GIT_DIR has them.
#
#   bash tracked.sh FOLDER GIT_DIR keep-all|keep-listed <PATHS
#
# The index takes the files that are to be kept as they are now. Prints the path of each file that differed, kept
# or not. Every path, read or printed, ends in NUL.
set -euo pipefail
cd "$1"
export GIT_DIR=$2 GIT_WORK_TREE=$1

git diff-files --quiet --ignore-submodules && exit 0

# Without this, a file whose time alone has changed would count as different.
git update-index -q --ignore-submodules --refresh >/dev/null || true
differing() { git diff-files -z --name-only --ignore-submodules; }
differing >"$GIT_DIR/differing"
[[ -s $GIT_DIR/differing ]] || exit 0
cat "$GIT_DIR/differing"

[[ $3 == keep-listed ]] || exec <"$GIT_DIR/differing"
git update-index -z --add --remove --replace --stdin
differing | git checkout-index -z --force --index --stdin
