#!/usr/bin/env bash
# Unpacks Debian's arm64 Python and edgeid's aarch64 wheels into a folder, for qemu-user to run.
# It reads this machine's apt and pip settings, needs no root, and changes nothing elsewhere.
#
#   prepare.sh FOLDER PIP
set -euo pipefail

if ! command -v qemu-aarch64-static >/dev/null; then
    echo "qemu-aarch64-static is missing; install Debian's qemu-user-static." >&2
    exit 1
fi
folder="$(realpath -m "$1")" pip="$2"
project="$(realpath "$(dirname "$0")/../..")"
root="$folder/root"
rm -rf "$root" "$folder/site" "$folder/apt"
mkdir -p "$root/proc" "$folder"/apt/{lists,archives}/partial
touch "$folder/apt/status"

apt=(
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=1
    -o Dir::State="$folder/apt" -o Dir::State::status="$folder/apt/status"
    -o Dir::Cache="$folder/apt"
)
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends python3 libstdc++6 zlib1g
for package in "$folder"/apt/archives/*.deb; do
    dpkg-deb --extract "$package" "$root"
done
[[ -e "$root/lib" ]] || ln -s usr/lib "$root/lib"

# ONNX Runtime crashes on reading the host's list of processors, so it is shown a Raspberry Pi 4's.
for ((core = 0; core < $(nproc --all); core++)); do
    cat <<END
processor	: $core
Features	: fp asimd evtstrm crc32 cpuid
CPU implementer	: 0x41
CPU architecture: 8
CPU variant	: 0x0
CPU part	: 0xd08
CPU revision	: 3

END
done >"$root/proc/cpuinfo"

python="$(readlink "$root/usr/bin/python3")"
"$pip" install --quiet --target "$folder/site" --constraint "$project/constraints.txt" \
    --python-version "${python#python}" --only-binary :all: --no-compile \
    --platform=manylinux{2014,_2_{17..36}}_aarch64 "$project"
rm -r "$folder/site/edgeid"  # the tests run the checkout's code, which may change meanwhile
