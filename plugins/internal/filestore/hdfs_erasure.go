package filestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/sluice/sluice/engine"
)

// errErasureCoded says that a file's data must go by WebHDFS, as the library knows only replicas.
var errErasureCoded = errors.New("the file is stored with HDFS erasure coding, which sluice reads and writes through WebHDFS")

// overHTTP returns the same cluster as a WebHDFS store, or an error that says what to set for that.
func (s *hdfsStore) overHTTP(settings *Settings, conf *hadoopConf, env *engine.Env) (Store, error) {
	dialects := []webDialect{plainWeb, secureWeb}
	switch {
	case conf.is("dfs.http.policy", "HTTPS_ONLY"):
		dialects = dialects[1:]
	case conf.is("dfs.http.policy", "HTTP_AND_HTTPS"):
		slices.Reverse(dialects)
	}
	for _, d := range dialects {
		addresses := d.serviceNodes(conf, s.name)
		if len(addresses) == 0 && len(s.known) == 1 {
			addresses = d.node(conf, "", s.known[0])
		}
		if len(addresses) == 1 {
			return d.store(settings, conf, addresses[0], addresses, env)
		} else if len(addresses) > 1 {
			return d.store(settings, conf, s.name, addresses, env)
		}
	}
	key := dialects[0].addressKey
	if len(s.known) > 1 {
		key += "." + s.name + ".<id>"
	}
	return nil, fmt.Errorf("%w: set %s in hadoopConfig to the NameNode's HTTP address, such as host:%s", errErasureCoded, key, dialects[0].port)
}

// createCoded makes a file through WebHDFS, once its directory has shown that the HTTP address is
// of this cluster.
func (s *hdfsStore) createCoded(ctx context.Context, name string, perm fs.FileMode) (File, error) {
	// The library removes the empty file that showed it the policy, but does not say if that failed.
	if err := s.Remove(ctx, name); err != nil {
		return nil, err
	}
	dir, err := s.Stat(ctx, path.Dir(name))
	if err != nil {
		return nil, err
	}
	web, err := s.web()
	if err == nil {
		var seen Info
		if seen, err = web.Stat(ctx, dir.Path); err == nil && seen.ID != dir.ID || errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w, but %s is another cluster: correct the HTTP address in hadoopConfig", errErasureCoded, web.URL(""))
		}
	}
	if err != nil {
		return nil, failure(ctx, "create", s.URL(name), err)
	}
	return web.Create(ctx, name, perm)
}
