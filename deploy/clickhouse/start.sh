#!/bin/sh
# Runs its arguments, such as the image's /entrypoint.sh, with the hashes that users.xml asks for.
set -eu

hash_of() {
    password=$(cat "$1")
    [ -n "$password" ] || { echo "$1 holds no password" >&2; exit 1; }
    printf %s "$password" | sha256sum | cut -d ' ' -f 1
}

CLICKHOUSE_WRITER_PASSWORD_SHA256=$(hash_of "$CLICKHOUSE_WRITER_PASSWORD_FILE")
CLICKHOUSE_AUDITOR_PASSWORD_SHA256=$(hash_of "$CLICKHOUSE_AUDITOR_PASSWORD_FILE")
export CLICKHOUSE_WRITER_PASSWORD_SHA256 CLICKHOUSE_AUDITOR_PASSWORD_SHA256
exec "$@"
