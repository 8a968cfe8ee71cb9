#!/bin/sh
# Installs or upgrades edgeid as a service on 64-bit Raspberry Pi OS or Debian, from this checkout.
# It keeps an existing config, journal and pictures.
set -eu

checkout=$(cd "$(dirname "$0")/.." && pwd)

fail() {
    echo "$1" >&2
    exit 1
}

[ "$(id -u)" = 0 ] || fail "Run this as root: sudo $0"
[ "$(getconf LONG_BIT)" = 64 ] || fail "edgeid needs a 64-bit system; install the 64-bit image."
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "edgeid needs Python 3.11 or later; upgrade to Bookworm or later."

if ! python3 -c 'import ensurepip' 2>/dev/null; then
    apt-get update
    apt-get install --yes python3-venv
fi

umask 022
python3 -m venv /opt/edgeid
/opt/edgeid/bin/pip install --quiet --constraint "$checkout/constraints.txt" "$checkout"
ln -sf /opt/edgeid/bin/edgeid /usr/local/bin/edgeid

id edgeid >/dev/null 2>&1 ||
    useradd --system --user-group --home-dir /var/lib/edgeid --shell /usr/sbin/nologin edgeid
install -d -o edgeid -g edgeid -m 0750 /var/lib/edgeid /var/cache/edgeid
install -d -o edgeid -g edgeid -m 2775 /srv/edgeid /srv/edgeid/inbox
# Whoever installs it may drop pictures in and read the log, from their next login.
if [ "${SUDO_USER:-root}" != root ]; then
    usermod --append --groups edgeid "$SUDO_USER"
fi

# The config may come to hold passwords.
[ -e /etc/edgeid.toml ] || install -g edgeid -m 0640 "$checkout/deploy/edgeid.toml" /etc/edgeid.toml
install -m 0644 "$checkout/deploy/edgeid.service" /etc/systemd/system/edgeid.service

echo "Checking the installation. The first time, this compiles for a few minutes."
cd /
runuser -u edgeid -- env NUMBA_CACHE_DIR=/var/cache/edgeid \
    /opt/edgeid/bin/edgeid doctor --config /etc/edgeid.toml ||
    echo "Mend the faults above in /etc/edgeid.toml, then: sudo systemctl restart edgeid" >&2

systemctl daemon-reload
systemctl enable edgeid
systemctl restart edgeid

echo "edgeid is running. Copy pictures to /srv/edgeid/inbox, and see their records with:"
echo "    sudo edgeid log --config /etc/edgeid.toml --follow"
