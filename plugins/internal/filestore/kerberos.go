package filestore

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	krb "github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/krberror"

	"github.com/sluice/sluice/engine/retry"
)

// kerberos says how to log in: by keytab if there is one, or else from the ticket cache.
type kerberos struct{ keytab, principal, confFile string }

func (s *Settings) kerberos(conf *hadoopConf) (*kerberos, error) {
	if !s.HaveKerberos && !conf.is("hadoop.security.authentication", "kerberos") {
		return nil, nil
	}
	if s.Keytab != "" && s.Principal == "" {
		return nil, badSetting("kerberosKeytabFilePath", "a keytab needs kerberosPrincipal, such as etl@EXAMPLE.COM")
	}
	return &kerberos{s.Keytab, s.Principal, cmp.Or(s.KerberosConf, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")}, nil
}

func (k *kerberos) login(log *slog.Logger) (*krb.Client, error) {
	conf, err := config.Load(k.confFile)
	if err != nil && !errors.As(err, new(config.UnsupportedDirective)) {
		return nil, fmt.Errorf("cannot load the Kerberos configuration (set kerberosConfFilePath): %v", err) //nolint:errorlint // must not pass for a missing HDFS file
	}
	if k.keytab == "" {
		return k.fromCache(conf, log)
	}
	keys, err := keytab.Load(k.keytab)
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return nil, errors.New("kerberosKeytabFilePath: " + err.Error())
	} else if err != nil { // the library's message quotes the file's bytes
		return nil, fmt.Errorf("kerberosKeytabFilePath: %s is not a keytab", k.keytab)
	}
	name, realm, _ := strings.Cut(k.principal, "@")
	if host, err := os.Hostname(); err == nil {
		name = strings.Replace(name, "/_HOST", "/"+strings.ToLower(host), 1)
	}
	client := krb.NewWithKeytab(name, cmp.Or(realm, conf.LibDefaults.DefaultRealm), keys, conf, krb.DisablePAFXFAST(true))
	if err := client.Login(); err != nil {
		err = fmt.Errorf("cannot log in to Kerberos as %s with %s: %w", k.principal, k.keytab, err)
		if kdcUnreachable(err) {
			return nil, retry.Transient(err)
		}
		return nil, err
	}
	return client, nil
}

// kdcUnreachable goes by text, as both libraries flatten the errors that they pass on.
func kdcUnreachable(err error) bool { return strings.Contains(err.Error(), krberror.NetworkingError) }

func (k *kerberos) fromCache(conf *config.Config, log *slog.Logger) (*krb.Client, error) {
	const advice = "run kinit, or set kerberosKeytabFilePath and kerberosPrincipal"
	file := strings.TrimPrefix(cmp.Or(os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid())), "FILE:")
	if kind, _, typed := strings.Cut(file, ":"); typed && !strings.Contains(kind, "/") {
		return nil, fmt.Errorf("KRB5CCNAME names a %s: ticket cache, and only FILE: can be read: set it to a file and %s", kind, advice)
	}
	cache, err := loadCache(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the Kerberos ticket cache: %s: %s", err.Error(), advice)
	}
	holder := cache.GetClientPrincipalName().PrincipalNameString()
	if name, _, _ := strings.Cut(k.principal, "@"); name != "" && name != holder {
		return nil, fmt.Errorf("the ticket in %s is for %s, not %s: %s", file, holder, k.principal, advice)
	}
	var expires time.Time
	for _, ticket := range cache.GetEntries() {
		if strings.HasPrefix(ticket.Server.PrincipalName.PrincipalNameString(), "krbtgt/") {
			expires = ticket.EndTime
		}
	}
	if time.Now().After(expires) {
		return nil, fmt.Errorf("the Kerberos ticket in %s has expired: %s", file, advice)
	}
	log.Info("using the Kerberos ticket cache, which sluice cannot renew", "expires", expires.UTC().Format(time.RFC3339))
	return krb.NewFromCCache(cache, conf, krb.DisablePAFXFAST(true))
}

// loadCache guards a parser that panics on a file that is empty or cut short.
func loadCache(file string) (cache *credentials.CCache, err error) {
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("%s is damaged", file)
		}
	}()
	return credentials.LoadCCache(file)
}
