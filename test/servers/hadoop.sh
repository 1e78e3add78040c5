# shellcheck shell=bash
# The Hadoop set-ups of ./servers. Ports: BASE+8 KDC, +20.. NameNodes, +30.. YARN, +40.. DataNodes, +70.. web pages.

NAMENODE=org.apache.hadoop.hdfs.server.namenode.NameNode
OPENS=--add-opens=java.base/java.lang=ALL-UNNAMED
PERMITS=("$OPENS" --enable-native-access=ALL-UNNAMED --sun-misc-unsafe-memory-access=allow)

# Sets CONF, CLASSES and JAVA for the configuration in the given directory.
use_hadoop() {
  CONF=$1
  CLASSES="$("$HERE/fetch" hadoop)/lib/*"
  JAVA=(env "JAVA_HOME=$(java_home)" "HADOOP_HOME=$CONF" java "${PERMITS[@]}" -XX:+UseSerialGC
    -Dlog4j.configuration="file:$HERE/log4j.properties" -Djava.security.krb5.conf="$CONF/krb5.conf" -cp "$CONF:$CLASSES")
}

tool() { "${JAVA[@]}" -XX:TieredStopAtLevel=1 -Droot.level="${SERVERS_LOG:-ERROR}" "$@"; }

# With no cluster running, the tools work on the local disk.
hadoop() {
  use_hadoop "${SLUICE_TEST_HADOOP_CONF:-$HERE}"
  tool "$@"
}

fs() { hadoop org.apache.hadoop.fs.FsShell "$@"; }

hadoop_daemon() { daemon "$1" "${JAVA[@]}" -Xmx1g -Droot.level=INFO -Dyarn.log.dir="$STATE/logs" "${@:2}"; }

site() { # FILE KEY=VALUE...
  local pair
  mkdir -p "$CONF"/webapps/{hdfs,datanode,static} # the daemons need these, even empty
  {
    echo '<configuration>'
    for pair in "${@:2}"; do echo "<property><name>${pair%%=*}</name><value>${pair#*=}</value></property>"; done
    echo '</configuration>'
  } >"$CONF/$1"
}

# Small blocks are allowed, so that a small file can span several.
configure_hdfs() { # URL DATANODES KEY=VALUE...
  use_hadoop "$STATE/conf"
  site core-site.xml fs.defaultFS="$1" hadoop.tmp.dir="$STATE/tmp" "${@:3}"
  site hdfs-site.xml "dfs.replication=$(($2 < 3 ? $2 : 3))" dfs.namenode.fs-limits.min-block-size=1024 \
    dfs.heartbeat.interval=1 dfs.namenode.safemode.extension=0 "${@:3}"
  publish HDFS "$1"
  publish HADOOP_CONF "$CONF"
}

await_namenode() { await "http://$LO:$1/jmx?qry=Hadoop:service=NameNode,name=$2" "$3"; }

start_datanodes() {
  local i
  for i in $(seq "$1"); do
    hadoop_daemon "dn$i" org.apache.hadoop.hdfs.server.datanode.DataNode -Ddfs.datanode.data.dir="$STATE/dn$i" \
      -Ddfs.datanode.address="$LO:$((BASE + 40 + i))" -Ddfs.datanode.ipc.address="$LO:0" -Ddfs.datanode.http{,s}.address="$LO:0" \
      -Ddfs.datanode.hostname=localhost
  done
  await_namenode $((BASE + 70)) FSNamesystemState "NumLiveDataNodes\" : $1"
  # A DataNode registers before it reports its disks, and takes no block until then.
  await_namenode $((BASE + 70)) FSNamesystemState '"CapacityRemaining" : [1-9]'
}

start_hdfs() { # DATANODES KEY=VALUE...
  configure_hdfs "hdfs://$LO:$((BASE + 20))" "$1" dfs.namenode.name.dir="$STATE/nn" \
    dfs.namenode.http-address="$LO:$((BASE + 70))" "${@:2}"
  publish NAMENODES "$LO:$((BASE + 20))"
  tool "$NAMENODE" -format -force >/dev/null
  hadoop_daemon nn "$NAMENODE"
  start_datanodes "$1"
}

start_ha() { # DATANODES
  configure_hdfs hdfs://ns "$1" dfs.nameservices=ns dfs.ha.namenodes.ns=a,b \
    dfs.namenode.rpc-address.ns.a="$LO:$((BASE + 20))" dfs.namenode.http-address.ns.a="$LO:$((BASE + 70))" \
    dfs.namenode.rpc-address.ns.b="$LO:$((BASE + 21))" dfs.namenode.http-address.ns.b="$LO:$((BASE + 71))" \
    "dfs.ha.namenode.id=\${nn}" "dfs.namenode.name.dir=$STATE/nn\${nn}" dfs.namenode.shared.edits.dir="file://$STATE/edits" \
    'dfs.ha.fencing.methods=shell(true)' \
    dfs.client.failover.proxy.provider.ns=org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider
  publish NAMENODES "$LO:$((BASE + 20)),$LO:$((BASE + 21))"
  mkdir -p "$STATE/edits"
  tool -Dnn=a "$NAMENODE" -format -force >/dev/null
  cp -r "$STATE/nna" "$STATE/nnb"
  hadoop_daemon nna -Dnn=a "$NAMENODE"
  hadoop_daemon nnb -Dnn=b "$NAMENODE"
  start_datanodes "$1"
  await_namenode $((BASE + 71)) NameNodeStatus standby
  tool org.apache.hadoop.hdfs.tools.DFSHAAdmin -transitionToActive a
}

start_kerberos() {
  local krb5=$STATE/conf/krb5.conf kdc=$LO:$((BASE + 8)) who
  export PATH=$PATH:/usr/sbin KRB5_CONFIG=$krb5 KRB5_KDC_PROFILE=$krb5
  command -v kadmin.local >/dev/null || die "kerberos needs Debian's krb5-kdc and krb5-admin-server"
  mkdir -p "$STATE/conf"
  cat >"$krb5" <<EOF
[libdefaults]
  default_realm = TEST
  udp_preference_limit = 1
[realms]
  TEST = {
    kdc = $kdc
    kdc_listen = $kdc
    kdc_tcp_listen = $kdc
    database_name = $STATE/kdc.db
    key_stash_file = $STATE/kdc.stash
  }
EOF
  kdb5_util create -s -P test >/dev/null
  for who in hdfs/localhost HTTP/localhost user; do
    kadmin.local addprinc -randkey "$who"
    kadmin.local ktadd -k "$STATE/${who%/*}.keytab" "$who" >/dev/null
  done
  # The database's path is given so that the command line shows whose KDC this is.
  daemon kdc env KRB5_CONFIG="$krb5" KRB5_KDC_PROFILE="$krb5" "$(command -v krb5kdc)" -n -d "$STATE/kdc.db"
  publish KRB5_CONF "$krb5"
  publish KEYTAB "$STATE/user.keytab"
  publish PRINCIPAL user@TEST
  certify "$STATE/conf"
  openssl pkcs12 -export -in "$STATE/conf/node.pem" -inkey "$STATE/conf/node.key" -out "$STATE/conf/node.p12" -passout pass:secret
  use_hadoop "$STATE/conf"
  site ssl-server.xml ssl.server.keystore.{location="$CONF/node.p12",type=pkcs12,password=secret,keypassword=secret}
  publish SWEBHDFS "swebhdfs://localhost:$((BASE + 72))"
  publish SWEBHDFS_CA "$CONF/ca.pem"
  start_hdfs 1 hadoop.security.authentication=kerberos dfs.block.access.token.enable=true dfs.data.transfer.protection=privacy \
    ignore.secure.ports.for.testing=true dfs.permissions.enabled=false \
    dfs.http.policy=HTTP_AND_HTTPS dfs.namenode.https-address="$LO:$((BASE + 72))" hadoop.http.authentication.type=kerberos \
    hadoop.http.authentication.kerberos.{principal=HTTP/localhost@TEST,keytab="$STATE/HTTP.keytab",endpoint.whitelist=/jmx} \
    dfs.{name,data}node.kerberos.principal=hdfs/localhost@TEST dfs.{name,data}node.keytab.file="$STATE/hdfs.keytab"
}

start_yarn() { # NODES
  local rm=yarn.resourcemanager nm=yarn.nodemanager i
  use_hadoop "$STATE/conf"
  site yarn-site.xml "$rm.hostname=$LO" "$rm.address=$LO:$((BASE + 32))" "$rm.scheduler.address=$LO:$((BASE + 30))" \
    "$rm.resource-tracker.address=$LO:$((BASE + 31))" "$rm.admin.address=$LO:$((BASE + 33))" "$rm.webapp.address=$LO:$((BASE + 78))" \
    "$rm.scheduler.class=org.apache.hadoop.yarn.server.resourcemanager.scheduler.fifo.FifoScheduler" \
    "$nm.hostname=$LO" "$nm".{,localizer.,webapp.}"address=$LO:0" \
    "$nm.resource.memory-mb=3072" "$nm".{vmem-check-enabled,disk-health-checker.enable}=false \
    "$nm.aux-services=mapreduce_shuffle" "yarn.application.classpath=$CONF,$CLASSES"
  site mapred-site.xml mapreduce.framework.name=yarn mapreduce.shuffle.port=0 "mapreduce.application.classpath=$CONF,$CLASSES" \
    yarn.app.mapreduce.am.resource.mb=1024 "yarn.app.mapreduce.am.command-opts=-Xmx700m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC $OPENS"
  hadoop_daemon rm org.apache.hadoop.yarn.server.resourcemanager.ResourceManager
  for i in $(seq "$1"); do
    hadoop_daemon "nm$i" org.apache.hadoop.yarn.server.nodemanager.NodeManager \
      "-D$nm.local-dirs=$STATE/nm$i" "-D$nm.log-dirs=$STATE/nm$i-logs"
  done
  await "http://$LO:$((BASE + 78))/ws/v1/cluster/metrics" "\"activeNodes\":$1"
  publish MAPRED "$HERE/mapred"
  publish YARN "http://$LO:$((BASE + 78))"
}
