# shellcheck shell=bash
# The SFTP, FTP and S3 set-ups of ./servers. Ports: BASE+1 SFTP, +2..5 FTP, +6..7 S3.

# Makes DIR/ca.pem, and DIR/node.pem and node.key for this host.
certify() { # DIR
  local new=(openssl req -x509 -newkey rsa:2048 -nodes -days 365)
  "${new[@]}" -subj /CN=sluice-test-ca -keyout "$1/ca.key" -out "$1/ca.pem" 2>/dev/null
  "${new[@]}" -subj /CN=localhost -keyout "$1/node.key" -out "$1/node.pem" -CA "$1/ca.pem" -CAkey "$1/ca.key" \
    -addext "subjectAltName=IP:$LO,DNS:localhost" -addext basicConstraints=CA:FALSE 2>/dev/null
}

await_port() { # DAEMON PORT
  local deadline=$((SECONDS + 60))
  until [ -n "$(ss -Htln "sport = :$2")" ]; do
    if ((SECONDS > deadline)) || ! alive "$(cat "$STATE/$1.pid")"; then
      tail -n 30 "$STATE/$1.log" >&2
      die "$1 did not start"
    fi
    sleep 0.05
  done
}

# Sets OWN to a directory with a copy of Debian's program, and RUN to what starts it there without privileges.
unpack_debian() { # NAME PROGRAM
  local root
  root=$("$HERE/fetch" ssh-ftp)/root
  OWN=$STATE/$1
  mkdir -p "$OWN/data"
  cp "$root/usr/sbin/$2" "$root"/usr/lib/*/lib{wrap.so.0,nss_wrapper.so} "$OWN"
  RUN=(env "LD_LIBRARY_PATH=$OWN")
  ACCOUNT=$(id -u):$(id -g)
  if ((UID == 0)); then
    ACCOUNT=65534:65534
    RUN=(setpriv --reuid=65534 --regid=65534 --clear-groups "${RUN[@]}")
  fi
}

# The account exists only for this sshd, which nss_wrapper shows a password file of its own.
start_sftp() {
  local password port=$((BASE + 1))
  command -v ssh-keygen >/dev/null || die "sftp needs Debian's openssh-client"
  unpack_debian sftp sshd
  password=$(openssl rand -hex 12)
  ssh-keygen -q -t ed25519 -N '' -f "$OWN/host"
  ssh-keygen -q -t ecdsa -N '' -f "$OWN/host2"
  ssh-keygen -q -t ed25519 -a 1 -N "$password" -f "$OWN/key"
  echo "[$LO]:$port $(cut -d' ' -f1,2 "$OWN/host.pub")" >"$OWN/known_hosts"
  echo "tester:$(openssl passwd -5 "$password"):$ACCOUNT::$OWN/data:/bin/sh" >"$OWN/passwd"
  echo "tester:x:${ACCOUNT#*:}:" >"$OWN/group"
  printf '%s\n' "ListenAddress $LO:$port" "HostKey $OWN/host" "HostKey $OWN/host2" "AuthorizedKeysFile $OWN/key.pub" 'PidFile none' \
    'StrictModes no' 'UsePAM no' 'DisableForwarding yes' 'Subsystem sftp internal-sftp' 'ForceCommand internal-sftp' >"$OWN/sshd_config"
  chown -R "$ACCOUNT" "$OWN"
  daemon sftp "${RUN[@]}" LD_PRELOAD="$OWN/libnss_wrapper.so" NSS_WRAPPER_PASSWD="$OWN/passwd" NSS_WRAPPER_GROUP="$OWN/group" \
    "$OWN/sshd" -D -e -f "$OWN/sshd_config"
  await_port sftp "$port"
  publish SFTP "sftp://tester@$LO:$port"
  publish SFTP_PASSWORD "$password"
  publish SFTP_KEY "$OWN/key"
  publish SFTP_KNOWN_HOSTS "$OWN/known_hosts"
  publish SFTP_ROOT "$OWN/data"
}

vsftpd_daemon() { # NAME PORT SETTING...
  printf '%s\n' listen=YES "listen_address=$LO" "listen_port=$2" run_as_launching_user=YES ftp_username=nobody seccomp_sandbox=NO \
    {write,anon_upload,anon_mkdir_write,anon_other_write,secure_email_list}_enable=YES "email_password_file=$OWN/passwords" \
    anon_world_readable_only=NO anon_umask=022 delay_failed_login=0 max_per_ip=0 pasv_min_port=32000 pasv_max_port=60000 \
    "rsa_cert_file=$OWN/node.pem" "rsa_private_key_file=$OWN/node.key" allow_anon_ssl=YES "${@:3}" >"$OWN/$1.conf"
  chown -R "$ACCOUNT" "$OWN"
  daemon "$1" "${RUN[@]}" "$OWN/vsftpd" "$OWN/$1.conf"
  await_port "$1" "$2"
}

# vsftpd lists as ls does, hides dot files and insists that TLS sessions are resumed. With no account of the machine's
# to use, it takes "anonymous" with one password. pyftpdlib stands for the servers that have MLSD.
start_ftp() {
  local password python tls=(ssl_enable=YES force_anon_{data,logins}_ssl=YES)
  unpack_debian ftp vsftpd
  password=$(openssl rand -hex 12)
  echo "$password" >"$OWN/passwords"
  certify "$OWN"
  vsftpd_daemon ftp $((BASE + 2))
  vsftpd_daemon ftpes $((BASE + 3)) "${tls[@]}"
  vsftpd_daemon ftps $((BASE + 4)) "${tls[@]}" implicit_ssl=YES
  python=$("$HERE/fetch" pyftpdlib)/bin/python
  mkdir "$STATE/ftp-mlsd"
  daemon ftp-mlsd "$python" -m pyftpdlib -i "$LO" -p $((BASE + 5)) -w -d "$STATE/ftp-mlsd" -u tester -P "$password"
  await_port ftp-mlsd $((BASE + 5))
  publish FTP "ftp://anonymous@$LO:$((BASE + 2))"
  publish FTPES "ftpes://anonymous@$LO:$((BASE + 3))"
  publish FTPS "ftps://anonymous@$LO:$((BASE + 4))"
  publish FTP_MLSD "ftp://tester@$LO:$((BASE + 5))"
  publish FTP_MLSD_ROOT "$STATE/ftp-mlsd"
  publish FTP_PASSWORD "$password"
  publish FTP_CA "$OWN/ca.pem"
  publish FTP_ROOT "$OWN/data"
}

# MinIO takes a directory that is there when it starts for a bucket.
start_s3() {
  local secret minio endpoint=http://$LO:$((BASE + 6))
  minio=$("$HERE/fetch" minio)/env/bin/minio
  secret=$(openssl rand -hex 12)
  mkdir -p "$STATE/s3/data/tests"
  daemon s3 env MINIO_ROOT_USER=tester MINIO_ROOT_PASSWORD="$secret" MINIO_BROWSER=off MINIO_UPDATE=off MINIO_CI_CD=on \
    "$minio" server --quiet --certs-dir "$STATE/s3/certs" --address "$LO:$((BASE + 6))" "$STATE/s3/data"
  await "$endpoint/minio/health/cluster" '^200' -o /dev/null -w '%{http_code}'
  publish S3 s3a://tests
  publish S3_ENDPOINT "$endpoint"
  publish S3_ACCESS_KEY tester
  publish S3_SECRET_KEY "$secret"
  publish S3_ROOT "$STATE/s3/data"
}
