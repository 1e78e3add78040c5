package filestore

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const defaultNameNodePort = "8020"

// hadoopConf holds Hadoop's properties. Its getters keep the first fault that they meet in err,
// so that only the keys in use are judged.
type hadoopConf struct {
	values map[string]string
	err    error
}

func (s *Settings) loadHadoopConf() (*hadoopConf, error) {
	conf := &hadoopConf{values: map[string]string{}}
	if dir := os.Getenv("HADOOP_CONF_DIR"); dir != "" {
		for _, name := range []string{"core-site.xml", "hdfs-site.xml"} {
			if err := conf.load(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, fmt.Errorf("HADOOP_CONF_DIR: %w", err)
			}
		}
	}
	if s.HDFSSitePath != "" {
		if err := conf.load(s.HDFSSitePath); err != nil {
			return nil, &settingError{"hdfsSitePath", err}
		}
	}
	for key, value := range s.HadoopConfig {
		conf.set(key, value)
	}
	return conf, nil
}

func (c *hadoopConf) set(key, value string) {
	c.values[strings.TrimSpace(key)] = strings.TrimSpace(value)
}

func (c *hadoopConf) load(file string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var site struct {
		Properties []struct {
			Name  string `xml:"name"`
			Value string `xml:"value"`
		} `xml:"property"`
	}
	if err := xml.Unmarshal(text, &site); err != nil {
		return fmt.Errorf("%s is not a Hadoop site file: %w", file, err)
	}
	for _, p := range site.Properties {
		c.set(p.Name, p.Value)
	}
	return nil
}

func (c *hadoopConf) fault(key, problem string) {
	if c.err == nil {
		c.err = badSetting("hadoopConfig", "the Hadoop property %s is %q: %s", key, c.values[key], problem)
	}
}

func (c *hadoopConf) text(key string) string {
	if strings.Contains(c.values[key], "${") {
		c.fault(key, "sluice does not expand Hadoop's variables, so give the value itself in hadoopConfig")
	}
	return c.values[key]
}

func (c *hadoopConf) list(key string) []string {
	return strings.FieldsFunc(c.text(key), func(r rune) bool { return r == ',' || r <= ' ' })
}

func (c *hadoopConf) is(key, value string) bool { return strings.EqualFold(c.text(key), value) }

// number reads a count or a size, which may end in k, m or g. It is 0 if absent.
func (c *hadoopConf) number(key string) int64 {
	text, scale := strings.ToLower(cmp.Or(c.text(key), "0")), int64(1)
	if unit := strings.IndexByte("kmg", text[len(text)-1]); unit >= 0 {
		text, scale = text[:len(text)-1], 1<<(10*(unit+1))
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > math.MaxInt64/scale {
		c.fault(key, "it must be a whole number")
		return 0
	}
	return n * scale
}

func (c *hadoopConf) millis(key string, otherwise time.Duration) time.Duration {
	return cmp.Or(time.Duration(c.number(key))*time.Millisecond, otherwise)
}

func (c *hadoopConf) umask() fs.FileMode {
	const key = "fs.permissions.umask-mode"
	mask, err := strconv.ParseUint(cmp.Or(c.text(key), "022"), 8, 9)
	if err != nil {
		c.fault(key, "give it in octal, such as 022")
	}
	return fs.FileMode(mask)
}

// blockSize is 0 if it is left to the NameNode.
func (c *hadoopConf) blockSize() int64 {
	return cmp.Or(c.number("dfs.blocksize"), c.number("dfs.block.size"))
}

func (c *hadoopConf) trash() bool { return strings.Trim(c.text("fs.trash.interval"), "0.") != "" }

func (c *hadoopConf) defaultFS() string {
	return cmp.Or(c.text("fs.defaultFS"), c.text("fs.default.name"))
}

// nameNodes returns the name by which a cluster goes in URLs, and the addresses to try. One
// NameNode of a name service stands for the service.
func (c *hadoopConf) nameNodes(authority string) (string, []string, error) {
	services := c.list("dfs.nameservices")
	if slices.Contains(services, authority) || c.text("dfs.ha.namenodes."+authority) != "" {
		addresses := c.serviceNodes(authority)
		if len(addresses) == 0 {
			return "", nil, badSetting("hadoopConfig", "the name service %s has no NameNodes: set dfs.ha.namenodes.%[1]s, and dfs.namenode.rpc-address.%[1]s.<id> for each", authority)
		}
		return authority, addresses, nil
	}
	address := withPort(authority)
	for _, service := range services {
		if addresses := c.serviceNodes(service); slices.Contains(addresses, address) {
			return service, addresses, nil
		}
	}
	return address, []string{address}, nil
}

func (c *hadoopConf) serviceNodes(service string) []string {
	prefix := "dfs.namenode.rpc-address." + service
	var addresses []string
	for _, id := range c.list("dfs.ha.namenodes." + service) {
		if address := c.text(prefix + "." + id); address != "" {
			addresses = append(addresses, withPort(address))
		}
	}
	if address := c.text(prefix); address != "" && addresses == nil {
		return []string{withPort(address)}
	}
	return addresses
}

func withPort(authority string) string {
	authority = strings.ToLower(authority)
	if _, _, err := net.SplitHostPort(authority); err == nil {
		return authority
	}
	return net.JoinHostPort(strings.Trim(authority, "[]"), defaultNameNodePort)
}
