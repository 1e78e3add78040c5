package filestore

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
)

// Settings are the keys by which a job names a store and logs in to it. A plugin embeds them.
type Settings struct {
	DefaultFS    string            `key:"defaultFS" doc:"The file system: hdfs://host:port, hdfs://nameservice, file:/// for the local disk, or a webhdfs, swebhdfs, sftp, ftp, ftpes, ftps, s3a or cosn URL. A path with a scheme of its own overrides it. If absent, fs.defaultFS from hadoopConfig or HADOOP_CONF_DIR."`
	HadoopConfig map[string]string `key:"hadoopConfig" doc:"Hadoop properties, such as those of an HA name service or the keys of a bucket. They override hdfsSitePath and the files in HADOOP_CONF_DIR."`
	HDFSSitePath string            `key:"hdfsSitePath" file:"true" doc:"A local hdfs-site.xml to load."`
	HDFSUsername string            `key:"hdfsUsername" doc:"The user to act as on a cluster without Kerberos. If absent, HADOOP_USER_NAME, or else the account that runs sluice."`
	HaveKerberos bool              `key:"haveKerberos" doc:"Log in with Kerberos: by keytab if one is given, or else from the ticket cache. Also set by hadoop.security.authentication=kerberos."`
	Keytab       string            `key:"kerberosKeytabFilePath" file:"true" doc:"A local keytab that holds the key of kerberosPrincipal."`
	Principal    string            `key:"kerberosPrincipal" doc:"The principal to log in as with the keytab, such as etl@EXAMPLE.COM."`
	KerberosConf string            `key:"kerberosConfFilePath" file:"true" doc:"A local krb5.conf. If absent, KRB5_CONFIG, or else /etc/krb5.conf."`
	Login
}

// schemes says how to open each kind of store. An opener makes no connection.
var schemes = map[string]func(s *Settings, at address, env *engine.Env) (Store, error){
	"file": openLocal,
	"hdfs": openHDFS, "webhdfs": plainWeb.open, "swebhdfs": secureWeb.open,
	"sftp": openSFTP, "ftp": openFTP, "ftpes": openFTP, "ftps": openFTP,
	"s3": openS3, "s3a": openS3, "cosn": openS3,
}

// Store returns the store that holds location, the job's path. It connects on first use. Faults
// go to p, and the result is then of no use, but never nil.
func (s *Settings) Store(p *job.Params, env *engine.Env, location string) Store {
	s.conceal(p)
	store, err := s.Open(location, env)
	if err == nil {
		return store
	}
	key := "defaultFS"
	if parseAddress(location).scheme != "" {
		key = "path"
	}
	if bad, ok := errors.AsType[*settingError](err); ok {
		key = bad.key
	}
	_ = p.Fault(key, "%v", err)
	return unopened{}
}

// unopened takes any path, so that one fault in the settings does not bring others after it.
type unopened struct{ local }

func (unopened) Resolve(location string) (string, error) {
	return "/" + strings.Trim(parseAddress(location).path, "/"), nil
}

// OpenURL opens the store of a URL from the command line, and returns the URL's path in it. A
// plain path is local. Any other settings come from the environment; env may be nil.
func OpenURL(url string, env *engine.Env) (Store, string, error) {
	store, err := (&Settings{DefaultFS: "file:///"}).Open(url, env)
	if err != nil {
		return nil, "", err
	}
	path, err := store.Resolve(url)
	if err != nil {
		return nil, "", errors.Join(err, store.Close())
	}
	return store, path, nil
}

// Open is Store with its fault as an error. given may be nil.
func (s *Settings) Open(location string, given *engine.Env) (Store, error) {
	var env engine.Env
	if given != nil {
		env = *given
	}
	env.Log = cmp.Or(env.Log, slog.New(slog.DiscardHandler))

	at := parseAddress(location)
	if at.scheme == "" {
		defaultFS, err := s.defaultFS()
		if err != nil {
			return nil, err
		}
		if at = parseAddress(defaultFS); strings.Contains(at.path, "@") { // not quoted, as a password may precede it
			return nil, errors.New("defaultFS is not of the form scheme://user@host:port; a password is best given in password")
		}
		if at.scheme == "" {
			return nil, fmt.Errorf("%q has no scheme: write hdfs://host:port, or file:/// for the local disk", defaultFS)
		}
		if strings.Trim(at.path, "/") != "" {
			return nil, fmt.Errorf("defaultFS names a file system, not a directory: move %q to path", at.path)
		}
	}
	open, ok := schemes[at.scheme]
	if !ok {
		return nil, fmt.Errorf("%s:// is not supported: use one of %s://", at.scheme,
			strings.Join(slices.Sorted(maps.Keys(schemes)), "://, "))
	}
	return open(s, at, &env)
}

func (s *Settings) defaultFS() (string, error) {
	if given := strings.TrimSpace(s.DefaultFS); given != "" {
		return given, nil
	}
	conf, err := s.loadHadoopConf()
	if err != nil {
		return "", err
	}
	if found := conf.defaultFS(); found != "" {
		return found, conf.err
	}
	return "", errors.New(`no file system is named: set defaultFS to "hdfs://host:port", or to "file:///" for the local disk, or set HADOOP_CONF_DIR`)
}

// settingError is a fault in one key of the settings.
type settingError struct {
	key string
	error
}

func badSetting(key, format string, args ...any) error {
	return &settingError{key, fmt.Errorf(format, args...)}
}

// address is a location cut into its parts. As in Hadoop's paths, nothing in it is escaped:
// "?" is a wildcard and "%" is itself.
type address struct{ scheme, authority, path string }

var addressForm = regexp.MustCompile(`(?s)^([a-zA-Z][a-zA-Z0-9+.-]+):(?://([^/]*)(.*)|(/.*))$`)

func parseAddress(location string) address {
	m := addressForm.FindStringSubmatch(location)
	if m == nil {
		return address{path: location}
	}
	return address{strings.ToLower(m[1]), m[2], cmp.Or(m[3], m[4], "/")}
}
