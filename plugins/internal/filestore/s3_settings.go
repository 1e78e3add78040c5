package filestore

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
)

const (
	leastPart       = 5 << 20 // S3's limits
	mostInOneCopy   = 5 << 30
	defaultPart     = 8 << 20
	defaultCopyPart = 128 << 20
)

var secretProperty = regexp.MustCompile(`(?i)secret|password|session\.?token$|access\.?key|encryption\.key$`)

// conceal keeps the secrets among Hadoop's properties out of all that the job prints.
func (s *Settings) conceal(p *job.Params) {
	for key := range s.HadoopConfig {
		if secretProperty.MatchString(key) {
			p.Conceal("hadoopConfig." + key)
		}
	}
}

// bucketAccess is how to reach a bucket.
type bucketAccess struct {
	endpoint, region  string
	id, secret, token string
	anonymous         bool
	lookup            minio.BucketLookupType
}

// bucketKey returns the name of an fs.s3a property, or that of the bucket's own if it is set.
func (c *hadoopConf) bucketKey(bucket, name string) string {
	if own := "fs.s3a.bucket." + bucket + "." + name; c.values[own] != "" {
		return own
	}
	return "fs.s3a." + name
}

// secret is text for a value that no message may quote.
func (c *hadoopConf) secret(key string) string {
	if strings.Contains(c.values[key], "${") && c.err == nil {
		c.err = badSetting("hadoopConfig", "the Hadoop property %s holds a variable of Hadoop's, which sluice does not expand", key)
	}
	return c.values[key]
}

func s3Access(conf *hadoopConf, bucket string) (bucketAccess, error) {
	key := func(name string) string { return conf.bucketKey(bucket, name) }
	a := bucketAccess{
		endpoint:  cmp.Or(conf.text(key("endpoint")), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com"),
		region:    cmp.Or(conf.text(key("endpoint.region")), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		anonymous: strings.Contains(conf.text(key("aws.credentials.provider")), "Anonymous"),
	}
	a.id, a.secret, a.token = conf.secret(key("access.key")), conf.secret(key("secret.key")), conf.secret(key("session.token"))
	if a.id == "" && a.secret == "" {
		a.id, a.secret, a.token = os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN")
	}
	if !strings.Contains(a.endpoint, "://") && conf.is(key("connection.ssl.enabled"), "false") {
		a.endpoint = "http://" + a.endpoint
	}
	if conf.is(key("path.style.access"), "true") {
		a.lookup = minio.BucketLookupPath
	} else if conf.is(key("path.style.access"), "false") || strings.Contains(a.endpoint, ".myqcloud.com") {
		a.lookup = minio.BucketLookupDNS
	}
	if (a.id == "" || a.secret == "") && !a.anonymous {
		return a, badSetting("hadoopConfig", "there is no key for the bucket: set fs.s3a.access.key and fs.s3a.secret.key in hadoopConfig, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	return a, refuseUnhonoured(conf, key("encryption.algorithm"), key("server-side-encryption-algorithm"), key("assumed.role.arn"), key("acl.default"))
}

func cosAccess(conf *hadoopConf, _ string) (bucketAccess, error) {
	a := bucketAccess{region: cmp.Or(conf.text("fs.cosn.bucket.region"), conf.text("fs.cosn.userinfo.region"))}
	a.id, a.secret, a.token = conf.secret("fs.cosn.userinfo.secretId"), conf.secret("fs.cosn.userinfo.secretKey"), conf.secret("fs.cosn.userinfo.sessionToken")
	if a.id == "" && a.secret == "" {
		a.id, a.secret = os.Getenv("COSN_SECRET_ID"), os.Getenv("COSN_SECRET_KEY")
	}
	a.endpoint = cmp.Or(conf.text("fs.cosn.bucket.endpoint_suffix"), conf.text("fs.cosn.userinfo.endpoint_suffix"))
	if a.endpoint == "" && a.region == "" {
		return a, badSetting("hadoopConfig", "COS needs the bucket's region: set fs.cosn.bucket.region, such as ap-guangzhou")
	}
	if a.endpoint = cmp.Or(a.endpoint, "cos."+a.region+".myqcloud.com"); !strings.Contains(a.endpoint, "://") {
		if a.lookup = minio.BucketLookupDNS; conf.is("fs.cosn.useHttps", "false") {
			a.endpoint = "http://" + a.endpoint
		}
	}
	if a.id == "" || a.secret == "" {
		return a, badSetting("hadoopConfig", "there is no key for the bucket: set fs.cosn.userinfo.secretId and fs.cosn.userinfo.secretKey in hadoopConfig, or COSN_SECRET_ID and COSN_SECRET_KEY")
	}
	return a, refuseUnhonoured(conf, "fs.cosn.server-side-encryption.algorithm")
}

// refuseUnhonoured is for properties that say who may read the data, and so cannot be passed over.
func refuseUnhonoured(conf *hadoopConf, keys ...string) error {
	for _, key := range keys {
		if conf.values[key] != "" {
			return badSetting("hadoopConfig", `sluice does not honour %s: have the bucket's own settings do that, and set the property to "" in hadoopConfig`, key)
		}
	}
	return nil
}

func openS3(settings *Settings, at address, env *engine.Env) (Store, error) {
	bucket := at.authority
	if s3utils.CheckValidBucketName(bucket) != nil {
		return nil, errors.New("the URL must name a bucket and nothing else, as in " + at.scheme + "://bucket/path; keys and the endpoint go in hadoopConfig")
	}
	conf, err := settings.loadHadoopConf()
	if err != nil {
		return nil, err
	}
	cos := at.scheme == "cosn"
	scheme, access := "s3a", s3Access
	if cos {
		scheme, access = at.scheme, cosAccess
	}
	a, err := access(conf, bucket)
	if err != nil {
		return nil, err
	}
	config, err := settings.tlsConfig()
	if err != nil {
		return nil, err
	}
	b := &s3Bucket{
		env: env, name: bucket, transport: newTransport(config, settings.timeout()),
		oldListing: cos || conf.is(conf.bucketKey(bucket, "list.version"), "1"),
		partSize:   max(cmp.Or(conf.number(conf.bucketKey(bucket, "multipart.size")), defaultPart), leastPart),
		copyPart:   min(max(cmp.Or(conf.number(conf.bucketKey(bucket, "multipart.threshold")), defaultCopyPart), leastPart), mostInOneCopy),
	}
	b.transport.Proxy = http.ProxyFromEnvironment
	if b.Core, err = a.client(b.transport); err != nil {
		return nil, err
	}
	owns := func(at address) bool {
		return at.authority == bucket && (at.scheme == scheme || !cos && at.scheme == "s3")
	}
	return s3Store{&remote{protocol: b, env: env, root: scheme + "://" + bucket, owns: owns}, b}, conf.err
}

// client has fixed keys, so the library looks for none elsewhere.
func (a bucketAccess) client(transport http.RoundTripper) (*minio.Core, error) {
	if !strings.Contains(a.endpoint, "://") {
		a.endpoint = "https://" + a.endpoint
	}
	if a.anonymous {
		a.id, a.secret, a.token = "", "", ""
	}
	malformed := badSetting("hadoopConfig", "the bucket's endpoint must be a host, or a URL with no path, such as https://s3.example.com:9000")
	endpoint, err := url.Parse(a.endpoint)
	if err != nil || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, malformed
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(a.id, a.secret, a.token), Secure: endpoint.Scheme == "https",
		Region: a.region, BucketLookup: a.lookup, Transport: transport, MaxRetries: 1,
	})
	if err != nil {
		return nil, malformed
	}
	return client, nil
}
