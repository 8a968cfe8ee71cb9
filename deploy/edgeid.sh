#!/bin/sh
# The installed `edgeid` command, for the service and for people alike.
version=$(readlink -f "$0")
version=${version%/bin/edgeid}

# numba uses a cache only if it can write to it, and runs whatever it finds there. So no two users
# share one: each gets a copy of what the installer compiled.
caches=${XDG_CACHE_HOME:-$HOME/.cache}/edgeid-kernels
[ "$HOME" != /var/lib/edgeid ] || caches=/var/cache/edgeid/kernels
export NUMBA_CACHE_DIR="$caches/${version##*/}"
if [ ! -d "$NUMBA_CACHE_DIR" ] && mkdir -p "$caches" 2>/dev/null; then
    for old in "$caches"/*; do
        [ -d "${version%/*}/${old##*/}" ] || rm -rf "$old"
    done
    # It gets its name last, so that a power cut leaves no half-written kernels under it.
    copy=$caches/.$$
    cp -RT "$version/kernels" "$copy" && sync --file-system "$copy" &&
        mv -T "$copy" "$NUMBA_CACHE_DIR" 2>/dev/null
    rm -rf "$copy"
fi

# The values of each ${NAME} in the config. They are read here, so that `doctor` has them too.
if [ -r /etc/edgeid.env ]; then
    set -a
    # shellcheck source=/dev/null
    . /etc/edgeid.env
    set +a
fi

# These look at the service, unless there is another state to look at.
config=/etc/edgeid.toml
case "${1:-} $* " in
*" --state"* | *" --config"* | *" --help "*) ;;
"status "* | "doctor "* | "log "* | "reidentify "* | "resend "*)
    [ -e edgeid-state ] || export EDGEID_CONFIG="${EDGEID_CONFIG:-$config}"
    if [ "$EDGEID_CONFIG" = "$config" ] && [ -e "$config" ] && [ ! -r "$config" ]; then
        echo "Only the group edgeid may look at the service. Use sudo, or log in again if you" \
            "have just joined it." >&2
        exit 1
    fi
    ;;
esac

# If the service is down these stand in for it, and root's files in its state would lock it out.
case "$(id -u) $* ${EDGEID_CONFIG:-}" in
"0 re"*"$config"* | "0 re"*/var/lib/edgeid*) # reidentify and resend
    exec runuser -u edgeid -- env -u XDG_CACHE_HOME "$version/bin/edgeid" "$@"
    ;;
esac

exec "$version/bin/python" -P -m edgeid "$@"
