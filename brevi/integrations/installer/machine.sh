# The machine's part: packages, the account and the service. As root, unless there is a prefix.
# Root runs nothing that the worker's account could have written; release.sh does that, as the account.
. ./common.sh

unit=brevi-worker.service
mark=$programs/.brevi-worker

become_root() {
    advice="log in as root or as a user whose sudo needs no password, or install into a prefix, which needs neither."
    has sudo || fail "$(id -un) is not root, and sudo is not installed on this machine; $advice"
    refusal=$(sudo -n true 2>&1) || fail "$(id -un) cannot use sudo ($(echo "$refusal" | tail -n 1)); $advice"
    exec sudo -n sh machine.sh "$1"
}

# The host holds stdin open. Without a terminal, sshd would leave us running after a cancel.
stop_with_host() {
    exec 3<&0 </dev/null
    { read -r _ <&3 || kill 0; } >/dev/null 2>&1 &
    trap "kill $! 2>/dev/null" EXIT
    exec 3<&-
}

as_worker() {
    if [ -n "$account" ]; then runuser -u "$account" -- sh release.sh "$1"; else sh release.sh "$1"; fi
}

manager() {
    if [ -n "$account" ]; then systemctl "$@"; else systemctl --user "$@"; fi
}

has_systemd() { has systemctl && manager show-environment >/dev/null 2>&1; }

# A user has one unit of this name, and it may be another prefix's.
has_our_unit() {
    has_systemd || return 1
    loaded=$(manager show --property=FragmentPath --value $unit)
    [ -n "$loaded" ] && { [ -n "$account" ] || [ "$loaded" -ef "$programs/$unit" ]; }
}

# In a session of its own and writing to a file, so that a cancel never leaves dpkg half done.
apt_get() {
    status=0
    DEBIAN_FRONTEND=noninteractive setsid -w apt-get -qq -o DPkg::Lock::Timeout=300 "$@" >apt.log 2>&1 || status=$?
    [ $status = 0 ] || tail -n 20 apt.log
    return $status
}

missing_packages() {
    has git || echo git
    has bwrap || echo bubblewrap
    has node || echo nodejs
    [ -z "$agents" ] || has npm || echo npm
    has uv || python3 -c 'import ensurepip' 2>/dev/null || echo python3-venv
    if [ -n "$account" ] && has apt-get; then
        has git-lfs || echo git-lfs
        has python3 || echo python3
        [ -e /etc/ssl/certs/ca-certificates.crt ] || echo ca-certificates
        ! lacks_apparmor_profile || echo apparmor-profiles
    fi
}

lacks_apparmor_profile() {
    [ "$(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ] &&
        [ ! -e /etc/apparmor.d/bwrap-userns-restrict ]
}

install_packages() {
    missing=$(echo $(missing_packages))
    [ -n "$missing" ] || return 0
    [ -n "$account" ] || fail "This machine lacks $missing; install that there, or go without a prefix to have it done."
    has apt-get || fail "This machine lacks $missing, and brevi knows only apt-get; install that, then run this again."
    step "Installing $missing"
    apt_get update || true
    apt_get install -y --no-install-recommends $missing || fail "apt-get could not install $missing; see its output."
}

# Ubuntu's own profile, which lets bwrap, but not what runs inside it, use a namespace's privileges.
allow_bubblewrap() {
    shipped=/usr/share/apparmor/extra-profiles/bwrap-userns-restrict
    lacks_apparmor_profile && [ -e $shipped ] || return 0
    step "Loading the AppArmor profile for bubblewrap"
    install -m 0644 $shipped /etc/apparmor.d/
    apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict
}

# Uninstalling deletes this folder, so it must hold nothing else.
claim_folder() {
    [ ! -e "$mark" ] || return 0
    [ -z "$(ls -A "$programs" 2>/dev/null)" ] ||
        fail "$programs holds files that are not brevi's; choose a new or empty folder."
    mkdir -p "$programs" && touch "$mark" || fail "$(id -un) cannot write to $programs; choose a folder of theirs."
}

make_account() {
    if ! id "$account" >/dev/null 2>&1; then
        step "Adding the user $account"
        useradd --system --user-group --home-dir "$home" --shell /usr/sbin/nologin "$account"
    fi
    install -d -m 0700 -o "$account" -g "$account" "$home"
    chown "$account:" "$programs"
}

start_service() {
    if [ -n "$account" ]; then
        install -D -m 0644 $unit /etc/systemd/system/$unit
    else
        cp $unit "$programs/$unit"
    fi
    has_systemd || return 0
    step "Starting $unit"
    if [ -n "$account" ]; then
        manager enable $unit
    else
        manager enable "$programs/$unit"
        loginctl --no-ask-password enable-linger "$(id -un)" ||
            step "It stops when $(id -un) logs out, until someone runs: sudo loginctl enable-linger $(id -un)"
    fi
    manager daemon-reload
    manager restart $unit
    tell started
}

remove() {
    [ -e "$mark" ] || fail "No brevi worker is installed in $programs; give the prefix that it was installed with, if any."
    if has_our_unit; then
        step "Stopping $unit"
        manager stop $unit
        manager disable $unit
    fi
    step "Deleting $programs${account:+, $home and the user $account}"
    if [ -z "$account" ] || id "$account" >/dev/null 2>&1; then as_worker clear; fi
    if [ -n "$account" ]; then
        rm -rf "$home" /etc/systemd/system/$unit
        ! id "$account" >/dev/null 2>&1 || userdel --force "$account"
    fi
    rm -rf "$programs"
    ! has_systemd || manager daemon-reload
}

[ "$(uname -s)" = Linux ] || fail "A worker needs Linux, and this machine runs $(uname -s)."
if [ -n "$account" ]; then
    [ "$(id -u)" = 0 ] || become_root "$1"
    export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
fi
umask 022
stop_with_host

case $1 in
install)
    claim_folder
    install_packages
    if [ -n "$account" ]; then
        allow_bubblewrap
        make_account
    fi
    as_worker build
    ;;
start)
    # A worker whose enrolment this host does not know would delete the new one on being turned away.
    if [ -s pairing-token ] && has_our_unit; then manager stop $unit; fi
    as_worker activate <pairing-token
    start_service
    as_worker prune
    ;;
uninstall) remove ;;
esac
