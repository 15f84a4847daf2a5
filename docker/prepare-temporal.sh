#!/bin/sh
# The two one-off jobs of docker-compose.yml. Both can be run again.
set -eu

sql() {
  database=$1
  shift
  temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db "$database" "$@"
}

migrate() {
  # These two fail on a database that has them already. The update then fails if anything is really missing.
  sql "$1" create || true
  sql "$1" setup-schema -v 0.0 || true
  sql "$1" update-schema -d "/etc/temporal/schema/postgresql/v12/$2/versioned"
}

case $1 in
schema)
  migrate temporal temporal
  migrate temporal_visibility visibility
  ;;
namespace)
  for _ in $(seq 60); do
    temporal operator namespace describe --namespace default && exit 0
    temporal operator namespace create --namespace default --retention 720h || true
    sleep 2
  done
  exit 1
  ;;
esac
