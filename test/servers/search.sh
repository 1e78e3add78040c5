# shellcheck shell=bash
# The search set-ups of ./servers. Ports: BASE+80.. HTTP, +90.. transport.

HEAP="-Xms${SERVERS_HEAP:-1g} -Xmx${SERVERS_HEAP:-1g}"

search_daemon() { # NAME PORT_OFFSET COMMAND...
  local as=()
  if ((EUID == 0)); then # they refuse to run as root
    chown -R nobody "$STATE/$1"
    as=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
  fi
  daemon "$1" "${as[@]}" "${@:3}" -Ediscovery.type=single-node -Enetwork.host="$LO" \
    -Ehttp.port=$((BASE + 80 + $2)) -Etransport.port=$((BASE + 90 + $2)) \
    -Ecluster.routing.allocation.disk.threshold_enabled=false
}

await_search() { # VARIABLE URL CURL_ARG...
  await "$2/_cluster/health" '"status":"(green|yellow)"' "${@:3}"
  publish "$1" "$2"
}

copy_elasticsearch() { # NAME DISTRIBUTION
  local cached
  cached=$("$HERE/fetch" "$2")
  cp -r "$cached/home" "$STATE/$1"
  mkdir "$STATE/$1/tmp"
}

# The cache may be in a home directory that nobody cannot enter. Hard links spare a large copy.
lend() { # CONDA_ENVIRONMENT DIRECTORY
  local cached
  cached=$("$HERE/fetch" "$1")
  cp -al "$cached/env" "$2" 2>/dev/null || { rm -rf "$2" && cp -a "$cached/env" "$2"; }
}

elasticsearch() { # NAME PORT_OFFSET SETTING...
  search_daemon "$1" "$2" env ES_JAVA_HOME="$(java_home)" ES_JAVA_OPTS="$HEAP" ES_TMPDIR="$STATE/$1/tmp" \
    "$STATE/$1/bin/elasticsearch" "${@:3}"
}

start_es() {
  copy_elasticsearch es es
  elasticsearch es 0 -Expack.security.enabled=false
  await_search ES "http://$LO:$((BASE + 80))"
}

start_es7() {
  copy_elasticsearch es7 es7
  lend java21 "$STATE/es7-java" # it needs the security manager, which Java 24 turned off
  JAVA_HOME=$STATE/es7-java/lib/jvm elasticsearch es7 1
  await_search ES7 "http://$LO:$((BASE + 81))"
}

# The server's certificate comes from a CA of its own, which also vouches for any client certificate it signs.
start_es_tls() {
  local config=$STATE/es-tls/config ssl=-Expack.security.http.ssl password
  copy_elasticsearch es-tls es
  password=$(openssl rand -hex 12)
  certify "$config"
  ES_JAVA_HOME=$(java_home) "$STATE/es-tls/bin/elasticsearch-keystore" add -f -x bootstrap.password <<<"$password" >/dev/null
  elasticsearch es-tls 2 -Expack.security.enabled=true "$ssl.enabled=true" "$ssl.key=node.key" "$ssl.certificate=node.pem" \
    "$ssl.certificate_authorities=ca.pem" "$ssl.client_authentication=optional"
  await_search ES_TLS "https://$LO:$((BASE + 82))" --cacert "$config/ca.pem" -u "elastic:$password"
  publish ES_TLS_CA "$config/ca.pem"
  publish ES_TLS_USER elastic
  publish ES_TLS_PASSWORD "$password"
}

start_opensearch() {
  local programs=$STATE/opensearch-programs own=$STATE/opensearch home
  lend opensearch "$programs"
  home=$(dirname "$(dirname "$(find "$programs" -name opensearch-env -type f)")")
  mkdir -p "$own"/{tmp,logs} "$home"/{plugins,extensions}
  cp -r "$home/config" "$own/config"
  sed -i "s|logs/|$own/logs/|" "$own/config/jvm.options"
  search_daemon opensearch 3 env OPENSEARCH_JAVA_HOME="$programs/lib/jvm" OPENSEARCH_JAVA_OPTS="$HEAP" \
    OPENSEARCH_TMPDIR="$own/tmp" OPENSEARCH_PATH_CONF="$own/config" \
    "$home/bin/opensearch" -Epath.data="$own/data" -Epath.logs="$own/logs"
  await_search OPENSEARCH "http://$LO:$((BASE + 83))"
}
