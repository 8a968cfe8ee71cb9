#!/bin/sh
# Installs, upgrades or removes edgeid on 64-bit Raspberry Pi OS or Debian: docs/raspberry-pi.md.
#
# Each version is built and checked in a folder of its own. /opt/edgeid is a link to the one in use
# and changes in one step, so a failure or a power cut always leaves one whole version.
set -eu

usage="Usage: sudo $0 [OPTION]...
  --kiosk          Show the kiosk on this device's screen, from each start
  --no-kiosk       Give the screen back. With neither, it stays as it is
  --rotate ANGLE   Turn the kiosk's screen and touch by 0, 90, 180 or 270 degrees
  --wheels FOLDER  Install from a folder that wheels.sh has filled, without a network
  --plugin WHAT    Also install this plugin: anything that pip takes. May be repeated
  --uninstall      Remove the program and its plugins, and keep the config and all data"

checkout=$(cd "$(dirname "$0")/.." && pwd)
program=/opt/edgeid
versions=/opt/edgeid-versions
config=/etc/edgeid.toml
draft=/etc/.edgeid.toml.new # beside the config, since relative paths start there
units=/etc/systemd/system
kiosk_unit=edgeid-kiosk.service
old_target=/etc/edgeid-default-target
rotation=/etc/edgeid-kiosk.env
touch_rule=/etc/udev/rules.d/90-edgeid-touch.rules
kiosk='' rotate='' wheels='' plugins='' action=install_edgeid

say() { printf '%s\n' "$@" >&2 || true; } # the terminal may be gone
fail() { say "$@" && exit 1; }
digest() { sha256sum | cut -c 1-12; }
settle() { sync --file-system /etc /opt; }
listed() { for path in "$@"; do [ ! -e "$path" ] || printf '%s\n' "$path"; done; }
# For whatever the service can change. It gets neither root's terminal nor the lock.
as_service() { runuser -u edgeid -- setsid --wait "$@" </dev/null 9>&-; }

# put FILE PLACE [OPTION]...: replaces a file in one step, durably.
put() {
    from=$1 to=$2 && shift 2
    install -m 0644 "$@" "$from" "$to.part"
    sync "$to.part"
    mv -f "$to.part" "$to"
}

# lgpio has no wheel for Python 3.13, so pip builds it.
builds_lgpio() {
    [ -z "$wheels" ] && [ "$(uname -m)" = aarch64 ] || return 1
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 13))' || return 1
    printf '%s\n' "$plugins" | while read -r plugin; do
        [ -z "$plugin" ] || { echo "$plugin" && cat "$plugin/pyproject.toml" 2>/dev/null; }
    done | grep -q lgpio
}

install_packages() {
    set -- python3-venv
    [ "$kiosk" = no ] || set -- "$@" cage chromium seatd xwayland libgl1-mesa-dri fonts-dejavu-core
    [ "${rotate:-0}" = 0 ] || set -- "$@" wlr-randr
    ! builds_lgpio || set -- "$@" gcc swig python3-dev liblgpio-dev
    missing=
    for name in "$@"; do
        dpkg-query --show --showformat '${Status}' "$name" 2>/dev/null | grep -q 'ok installed' ||
            missing="$missing $name"
    done
    [ -n "$missing" ] || return 0
    say "Installing$missing."
    if [ -n "$wheels" ]; then
        set -- "$wheels"/*.deb
        [ -e "$1" ] || fail "Add the .deb files for$missing to $wheels; see docs/raspberry-pi.md."
    else
        apt-get update -qq
        # shellcheck disable=SC2086 # a list of names
        set -- $missing
    fi
    export DEBIAN_FRONTEND=noninteractive
    dpkg --configure --pending # whatever a power cut broke off
    apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
}

add_user() {
    id "$1" >/dev/null 2>&1 ||
        useradd --system --user-group --home-dir "$2" --shell /usr/sbin/nologin "$1"
    user=$1 && shift 2
    # Not in the unit, which would fail to start on a system that lacks one of the groups.
    for group in "$@"; do
        ! getent group "$group" >/dev/null || usermod --append --groups "$group" "$user"
    done
}

make_places() {
    add_user edgeid /var/lib/edgeid video gpio i2c spi
    [ -d /var/lib/edgeid ] || install -d -o edgeid -g edgeid -m 0750 /var/lib/edgeid
    install -d -o edgeid -g edgeid -m 0750 /var/cache/edgeid
    [ -d /srv/edgeid ] || install -d -o edgeid -g edgeid -m 2775 /srv/edgeid /srv/edgeid/inbox
    # Whoever installs it may drop pictures in and read the log, from their next login.
    [ "${SUDO_USER:-root}" = root ] || usermod --append --groups edgeid "$SUDO_USER"
}

# All that a built version follows from. Kernels are compiled for one kind of processor.
fingerprint() {
    python3 -c 'import sys; print(sys.version_info[:2])'
    grep -E '^(CPU part|model name)' /proc/cpuinfo | sort -u
    [ -z "$wheels" ] || cat "$wheels"/edgeid-[0-9]*.whl
    cd "$checkout"
    listed constraints.txt deploy edgeid models pyproject.toml | while read -r path; do
        find "$path" -type f ! -name '*.py[co]' ! -name '*.nb[ic]' -exec sha256sum {} +
    done | sort
}

# Sets `version`, and builds it unless it is in use, or was built by a run that failed later.
choose_version() {
    in_use=$(readlink -f "$program")
    version=$in_use
    if [ -e "$checkout/built-from" ]; then # this is the installed copy of the installer
        [ -z "$plugins$wheels" ] || fail "For that, run the installer in a checkout of edgeid."
        return
    fi
    source=$(fingerprint | digest)
    [ -n "$plugins" ] || [ "$(cat "$program/built-from" 2>/dev/null)" != "$source" ] || return 0
    version=$versions/$({
        echo "$source $in_use ${plugins:+$(date +%s%N)}"
        listed "$program"/lib/*/site-packages/*.dist-info
    } | digest)
    [ -e "$version/built-from" ] || build
}

pip_install() {
    [ -z "$wheels" ] || set -- --no-index --find-links "$wheels" "$@"
    "$version/bin/pip" install --quiet --no-cache-dir --disable-pip-version-check --prefer-binary \
        --constraint "$checkout/constraints.txt" "$@"
}

build() {
    remove_versions_but "$in_use"
    [ "$(df --output=avail -m "$versions" | tail -n 1)" -ge 1500 ] ||
        fail "A new version needs 1,500 MB free in $versions; make room."
    export TMPDIR=/var/tmp # /tmp may be in memory
    say "Installing the program and its libraries."
    python3 -P -m venv "$version" # -P, since the service may write to the working folder
    if [ -n "$wheels" ]; then set -- "$wheels"/edgeid-[0-9]*.whl; else set -- "$checkout"; fi
    while read -r plugin; do
        [ -z "$plugin" ] || set -- "$@" "$plugin"
    done <<END
$plugins
END
    pip_install "$@"
    cp -R "$checkout/deploy" "$version/deploy"
    chmod -R a+rX,go-w "$version/deploy"
    chmod a+x "$version/deploy/install.sh" "$version/deploy/backup.py"
    "$version/bin/python" "$version/deploy/keep_plugins.py" "$program"
    compile
    put "$version/deploy/edgeid.sh" "$version/bin/edgeid" -m 0755
    sync --file-system "$version"
    echo "$source" >"$version/built-from"
}

# The last kernels are kept apart, so that a build for a plugin's sake need not compile them again.
compile() {
    kept=$versions/.kernels-$source
    [ -d "$kept" ] || say "Compiling. On a Raspberry Pi this takes many minutes."
    NUMBA_CACHE_DIR=$version/kernels "$version/bin/python" "$version/deploy/compile.py" "$kept"
    rm -rf "$versions"/.kernels-*
    cp -R "$version/kernels" "$kept"
}

remove_versions_but() {
    for path in "$versions"/*; do
        [ "$path" = "$1" ] || forget "$path"
    done
}

# The mark goes first, so that a half-removed version is never taken for a built one.
forget() {
    [ -L "$1" ] || [ ! -d "$1" ] || rm -f "$1/built-from"
    rm -rf "$1"
}

check() {
    if [ -e "$config" ]; then
        cp -p "$config" "$draft"
    else
        install -g edgeid -m 0640 "$version/deploy/edgeid.toml" "$draft" # it may get passwords
    fi
    [ "$asked" != yes ] || "$version/bin/python" "$version/deploy/kiosk_config.py" complete "$draft"
    say "Checking the config and every model with the new version."
    checked=$draft
    ! cmp -s "$config" "$draft" || checked=$config
    as_service "$version/bin/edgeid" doctor --before-start --config "$checked" >&2 ||
        fail "Mend the faults above, and run this again; it will not have to compile again."
}

# Makes a version the one in use, in one step.
link_to() {
    ln -sfn "$1" "$versions/.link"
    mv -fT "$versions/.link" "$program"
}

# The unit and the config suit both versions, so a power cut between any two steps does no harm.
switch_over() {
    if [ -e "$units/edgeid.service" ] && [ -e "$config" ]; then
        cp -p "$units/edgeid.service" "$config" "$versions"
        trap go_back EXIT
        systemctl stop edgeid.service
    else
        trap 'say "edgeid did not start. See: journalctl -u edgeid"' EXIT
    fi
    if ! cmp -s "$config" "$draft"; then
        sync "$draft"
        mv -f "$draft" "$config"
    fi
    put "$version/deploy/edgeid.service" "$units/edgeid.service"
    link_to "$version"
    ln -sf "$program/bin/edgeid" /usr/local/bin/edgeid
    systemctl daemon-reload
    systemctl enable --quiet edgeid.service
    settle
    systemctl restart edgeid.service
    trap - EXIT
    rm -f "$draft"
    remove_versions_but "$version"
}

go_back() {
    journalctl --unit edgeid --lines 15 --no-pager --output cat >&2 || true
    systemctl stop edgeid.service || true
    [ "$in_use" = "$program" ] || link_to "$in_use" # unless there was none
    mv -f "$versions/edgeid.service" "$units"
    cmp -s "$versions/edgeid.toml" "$config" || mv -f "$versions/edgeid.toml" "$config"
    rm -f "$draft"
    settle
    systemctl daemon-reload
    systemctl restart edgeid.service ||
        fail "Neither the new version nor the old one starts. See: journalctl -u edgeid"
    fail "The new version did not start, so the old one is running again."
}

# cage turns the picture but not the touches, so libinput is given the matching matrix.
turn_screen() {
    rm -f "$rotation" "$touch_rule"
    case $1 in
    90) turns=-r matrix='0 -1 1 1 0 0' ;;
    180) turns=-rr matrix='-1 0 1 0 -1 1' ;;
    270) turns=-rrr matrix='0 1 0 -1 0 1' ;;
    *) turns= ;;
    esac
    if [ -n "$turns" ]; then
        # Bookworm's cage has an option for it, and later ones need wlr-randr.
        if cage -h 2>&1 | grep -q '^ *-r'; then
            echo "CAGE_OPTIONS=$turns"
        else
            echo "EDGEID_ROTATE=$1"
        fi >"$rotation"
        mkdir -p "${touch_rule%/*}"
        echo "ENV{ID_INPUT_TOUCHSCREEN}==\"1\", ENV{LIBINPUT_CALIBRATION_MATRIX}=\"$matrix\"" \
            >"$touch_rule"
    fi
    { udevadm control --reload && udevadm trigger --settle --subsystem-match=input; } 2>/dev/null ||
        true # then it applies from the next start
}

add_kiosk() {
    [ -z "$rotate" ] || turn_screen "$rotate"
    add_user edgeid-kiosk /run/edgeid-kiosk video render
    put "$version/deploy/$kiosk_unit" "$units/$kiosk_unit"
    # A desktop or a console that logs in by itself would show while the kiosk starts.
    [ -s "$old_target" ] || systemctl get-default >"$old_target"
    systemctl daemon-reload
    systemctl enable --quiet seatd.service "$kiosk_unit"
    systemctl set-default --quiet multi-user.target
    systemctl mask --quiet getty@tty1.service autovt@tty1.service
    settle
    code=$(as_service cat /var/lib/edgeid/web/setup-code 2>/dev/null) &&
        say "On the screen, tap Set up and type the code $code."
    # The kiosk ends any session on the screen, which may hold that code and unsaved work.
    if [ -t 0 ] && loginctl list-sessions --no-legend | grep -qw seat0; then
        say "Press Enter to close what is on the screen, and start the kiosk."
        read -r _ || true
    fi
    systemctl restart "$kiosk_unit" || fail "The kiosk did not start. See: journalctl -u $kiosk_unit"
}

remove_kiosk() {
    [ -e "$units/$kiosk_unit" ] || return 0
    systemctl disable --quiet --now "$kiosk_unit"
    systemctl unmask --quiet getty@tty1.service autovt@tty1.service
    [ ! -s "$old_target" ] || systemctl set-default --quiet "$(cat "$old_target")"
    rm -f "$old_target" "$units/$kiosk_unit"
    [ ! -e "$touch_rule" ] || turn_screen 0
    systemctl daemon-reload
    say "The desktop or console comes back at the next start."
}

install_edgeid() {
    [ "$(getconf LONG_BIT)" = 64 ] || fail "edgeid needs a 64-bit system; install the 64-bit image."
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "edgeid needs Python 3.11 or later; upgrade to Bookworm or later."
    [ -z "$wheels" ] || [ -n "$(listed "$wheels"/edgeid-[0-9]*.whl)" ] ||
        fail "$wheels holds no wheel of edgeid; fill it with deploy/wheels.sh."
    [ -n "$wheels$(listed "$checkout/pyproject.toml" "$checkout/built-from")" ] ||
        fail "$checkout is no checkout of edgeid; for a folder of wheels, add --wheels $checkout."
    [ -L "$program" ] || [ ! -e "$program" ] ||
        fail "$program is not a link. Run this with --uninstall first; the config and data stay."
    asked=$kiosk
    [ -n "$kiosk" ] || if [ -e "$units/$kiosk_unit" ]; then kiosk=yes; else kiosk=no; fi
    [ -z "$rotate" ] || [ "$kiosk" = yes ] || fail "--rotate turns the kiosk's screen; add --kiosk."
    # The screen is given back first, since a broken model or config stops the rest.
    had_kiosk=$(listed "$units/$kiosk_unit")
    [ "$kiosk" = yes ] || remove_kiosk

    trap 'rm -f "$draft"; say "The installer has stopped. What was running is unchanged."' EXIT
    trap 'exit 1' HUP INT TERM
    install_packages
    make_places
    mkdir -p "$versions"
    choose_version
    if [ "$kiosk" = no ] && [ -n "$had_kiosk" ] && [ "$version" = "$in_use" ]; then
        trap - EXIT
        return
    fi
    cd /
    check
    trap '' HUP INT TERM PIPE # a lost connection must not end it between two versions
    switch_over
    say "edgeid is running. Copy pictures to /srv/edgeid/inbox, and try: sudo edgeid status"
    trap - INT TERM
    [ "$kiosk" = no ] || add_kiosk
}

uninstall_edgeid() {
    remove_kiosk
    [ ! -e "$units/edgeid.service" ] || systemctl disable --quiet --now edgeid.service
    rm -f "$units/edgeid.service" /usr/local/bin/edgeid
    forget "$program"
    remove_versions_but ''
    rm -rf "$versions" /var/cache/edgeid
    systemctl daemon-reload
    say "edgeid and its plugins are removed." \
        "$config, /var/lib/edgeid and /srv/edgeid are as they were."
}

while [ $# -gt 0 ]; do
    case $1 in
    --kiosk) kiosk=yes ;;
    --no-kiosk) kiosk=no ;;
    --rotate)
        rotate=${2:?needs an angle} && shift
        case $rotate in 0 | 90 | 180 | 270) ;; *) say "--rotate takes 0, 90, 180 or 270." && exit 2 ;; esac
        ;;
    --wheels) wheels=$(realpath -e "${2:?needs a folder}") && shift || exit 2 ;;
    --plugin) plugins=$(printf '%s\n%s' "$plugins" "${2:?needs a plugin}") && shift ;;
    --uninstall) action=uninstall_edgeid ;;
    -h | --help) echo "$usage" && exit ;;
    *) say "There is no option $1." "$usage" && exit 2 ;;
    esac
    shift
done
[ "$(id -u)" = 0 ] || fail "Run this as root: sudo $0"
exec 9>/run/edgeid-install.lock
flock --nonblock 9 || fail "Another installer is running; wait for it."
umask 022
"$action"
