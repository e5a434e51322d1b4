#!/bin/sh
# Puts Debian's promtool in a directory. Installing its package would also start a Prometheus server.
set -eu

mkdir -p "$1"
cd "$1"
if [ "$(id -u)" = 0 ]; then apt-get update -qq; else sudo apt-get update -qq; fi
# From Debian 13 on it has a package of its own.
package=promtool
if grep -q '^12' /etc/debian_version; then package=prometheus; fi
apt-get download -qq "$package"
dpkg-deb --fsys-tarfile "$package"_*.deb | tar -xm --strip-components 3 ./usr/bin/promtool
rm "$package"_*.deb
