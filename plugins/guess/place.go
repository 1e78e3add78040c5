package guess

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/sluice/sluice/plugins/internal/codec"
)

// place is one end of the job: an index, or files.
type place struct {
	endpoint, index, query   string
	user, password, variable string

	fileSystem, path         string
	format, suffix, compress string // of files to write
}

var (
	searchURL = regexp.MustCompile(`(?i)^https?://`)
	storeURL  = regexp.MustCompile(`(?s)^([a-zA-Z][a-zA-Z0-9+.-]+://[^/]*)(.*)$`)

	formatsBySuffix = map[string]string{
		".csv": "csv", ".tsv": "csv", ".txt": "text", ".json": "json", ".jsonl": "json", ".ndjson": "json", ".parquet": "parquet",
	}
	codecsBySuffix = map[string]string{".gz": "gzip", ".bz2": "bzip2", ".zst": "zstd", ".lz4": "lz4", ".snappy": "snappy", ".deflate": "deflate"}
)

// parsePlace keeps the location out of its errors, as it may hold a password.
func parsePlace(flag, location, variable string) (place, error) {
	p := place{variable: variable}
	if !searchURL.MatchString(location) {
		p.fileSystem, p.path = "file:///", location
		if m := storeURL.FindStringSubmatch(location); m != nil && !strings.HasSuffix(m[1], "//") {
			p.fileSystem, p.path = m[1], cmp.Or(m[2], "/")
		}
		if location == "" || strings.Contains(p.fileSystem, "@") {
			return p, fmt.Errorf("%s takes a path, hdfs://host:port/path or http://host:9200/index", flag)
		}
		return p, nil
	}
	u, err := url.Parse(location)
	if err != nil || strings.Contains(u.Path+u.Fragment, "@") {
		return p, fmt.Errorf("%s is not a valid URL; in a password, write / as %%2F, # as %%23, ? as %%3F and %% as %%25", flag)
	}
	prefix, index := path.Split(strings.TrimSuffix(u.Path, "/"))
	if index == "" {
		return p, fmt.Errorf("%s names no index; write it as in http://host:9200/orders", flag)
	}
	if u.RawQuery != "" && (flag != "--from" || !u.Query().Has("q")) {
		return p, fmt.Errorf("%s cannot take that query; only --from has one, as in http://host:9200/orders?q=city:Oslo", flag)
	}
	p.endpoint, p.index, p.query, p.user = u.Scheme+"://"+u.Host+strings.TrimSuffix(prefix, "/"), index, u.RawQuery, u.User.Username()
	p.password, _ = u.User.Password()
	return p, nil
}

// settleFormat takes what the flag leaves open from a name such as out/orders.csv.gz.
func (p *place) settleFormat(format string) error {
	if p.index != "" {
		if format != "" {
			return errors.New("--format is for files, and --to names an index")
		}
		return nil
	}
	name := strings.ToLower(path.Base(p.path))
	if c, err := codec.Lookup(codecsBySuffix[path.Ext(name)]); err == nil && c != codec.None {
		p.compress, name = c.Name, strings.TrimSuffix(name, path.Ext(name))
	}
	named := formatsBySuffix[path.Ext(name)]
	if p.format = cmp.Or(format, named, "parquet"); p.format == named {
		p.suffix = path.Ext(name)[1:]
	} else if p.format != "text" {
		p.suffix = p.format
	}
	return nil
}

func (p place) reader() string {
	if p.index != "" {
		return "esreader"
	}
	return "hdfsreader"
}

// connection gives the keys that say where a place is. A trial takes the password from a
// variable of its own, and the printed job from the environment.
func (g *guesser) connection(p place, trial bool) object {
	if p.index == "" {
		return object{{key: "defaultFS", value: p.fileSystem}, {key: "path", value: p.path}}
	}
	o := object{{key: "endpoint", value: p.endpoint}}
	if p.user != "" {
		o.add("username", p.user, "")
	}
	if p.password != "" && trial {
		o.add("password", variable(p.variable), "")
	} else if p.password != "" {
		o.add("password", variable("env:"+p.variable), "")
	}
	if g.CAFile != "" && strings.HasPrefix(p.endpoint, "https") {
		o.add("caFile", g.CAFile, "")
	}
	o.add("index", p.index, "")
	if p.query != "" {
		o.add("query", "?"+p.query, "")
	}
	return o
}
