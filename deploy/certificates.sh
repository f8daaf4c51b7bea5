#!/bin/sh
# certificates.sh DIR: make ca.crt, tls.crt and tls.key for one Dask cluster, unless they are there.
# The authority's key is not kept, so nobody can sign another certificate.
set -eu
umask 077
mkdir -p "$1"
cd "$1"
[ -s tls.crt ] && exit
trap 'rm -f ca.key' EXIT
certify() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1825 "$@"
}
certify -subj /CN=texseg-authority -keyout ca.key -out ca.crt -addext keyUsage=critical,keyCertSign
certify -subj /CN=texseg -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
    -addext basicConstraints=critical,CA:false
