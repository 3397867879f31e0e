#!/bin/sh
# Installs those Debian packages of the given list that are missing, without starting their daemons.
set -eu

wanted=$(sort -u "$1")
if ! command -v apt-get >/dev/null; then
    printf 'This is not Debian. The checks need what these Debian packages hold:\n%s\n' "$wanted"
    exit 0
fi

installed() {
    dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p'
}

before=$(installed)
missing=$(echo "$wanted" | grep -vxF "$before" | xargs)
[ -n "$missing" ] || exit 0

if [ "$(id -u)" -ne 0 ]; then
    echo "These Debian packages are missing, and sudo will be asked to install them: $missing"
    exec sudo "$0" "$@"
fi
echo "Installing these Debian packages, with their daemons left off: $missing"

# Packages ask this script whether they may start a daemon. One that exists is the owner's choice.
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
    trap 'rm -f $policy' EXIT
    trap 'exit 1' HUP INT TERM
    printf '#!/bin/sh\nexit 101\n' >$policy
    chmod +x $policy
fi

apt-get update -qq
echo "$missing" | DEBIAN_FRONTEND=noninteractive xargs apt-get install -qq --no-install-recommends >/dev/null

# Nor may they start at the next boot.
if [ -d /run/systemd/system ]; then
    echo "$missing" | xargs dpkg -L | sed -n 's|.*/systemd/system/\([^/@]*\.\(service\|socket\)\)$|\1|p' |
        xargs -r systemctl --quiet disable
fi
