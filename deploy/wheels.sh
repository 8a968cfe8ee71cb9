#!/bin/sh
# On a laptop: fills a folder with all that the installer needs on a device without a network.
set -eu

usage="Usage: $0 FOLDER bookworm|trixie [aarch64|x86_64]"
checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=${1:?$usage}
machine=${3:-aarch64}
case ${2:-} in
bookworm) python=3.11 glibc=36 ;;
trixie) python=3.13 glibc=41 ;;
*) echo "$usage" >&2 && exit 2 ;;
esac

# pip takes only the tags that it is given, and a wheel may name any older C library.
set -- --platform "manylinux2014_$machine"
while [ "$glibc" -ge 17 ]; do
    set -- "$@" --platform "manylinux_2_${glibc}_$machine"
    glibc=$((glibc - 1))
done

mkdir -p "$folder/deploy"
rm -f "$folder"/edgeid-[0-9]*.whl
python3 -m pip wheel --quiet --no-deps --wheel-dir "$folder" "$checkout"
python3 -m pip download --quiet --dest "$folder" --only-binary :all: --python-version "$python" \
    "$@" --constraint "$checkout/constraints.txt" "$folder"/edgeid-[0-9]*.whl
cp -R "$checkout/deploy/." "$folder/deploy"
cp "$checkout/constraints.txt" "$folder"
echo "Take $folder to the device, and run there:  sudo sh FOLDER/deploy/install.sh --wheels FOLDER"
