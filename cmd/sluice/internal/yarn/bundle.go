package yarn

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/sluice/sluice/engine/job"
)

// Bundle is all that a worker needs of the submitting host. It holds secrets, and travels as one of
// the Hadoop job's files, which Hadoop stages in a directory for their owner alone.
type Bundle struct {
	Job      json.RawMessage
	Work     string
	Channels int
	LogLevel string

	User       string
	Values     map[string]string
	Files      map[string][]byte // by the name that the job gives
	HadoopConf map[string][]byte // by name in HADOOP_CONF_DIR
	Krb5Conf   []byte
}

// Pack takes in what the job and its stores read on this host.
func (b *Bundle) Pack(imports job.Imports, user string) (err error) {
	b.User, b.Values, b.Files, b.HadoopConf = user, imports.Values, map[string][]byte{}, map[string][]byte{}
	// A file that is missing here is one that planning has not needed.
	read := func(path string) []byte {
		content, readErr := os.ReadFile(path)
		if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
		return content
	}
	for name, place := range imports.Files {
		b.Files[name] = read(place)
	}
	if dir := os.Getenv("HADOOP_CONF_DIR"); dir != "" {
		for _, name := range []string{"core-site.xml", "hdfs-site.xml"} {
			b.HadoopConf[name] = read(filepath.Join(dir, name))
		}
	}
	b.Krb5Conf = read(os.Getenv("KRB5_CONFIG"))
	return err
}

func (b *Bundle) save(path string) error {
	text, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// unpack lays the bundle's files down in dir, and makes this process's environment name them.
func (b *Bundle) unpack(dir string) (_ *job.Imports, err error) {
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		if content != nil {
			err = errors.Join(err, os.WriteFile(path, content, 0o600))
		}
		return path
	}
	imports := &job.Imports{Values: b.Values, Files: map[string]string{}}
	for name, content := range b.Files {
		imports.Files[name] = write(strconv.Itoa(len(imports.Files)), content)
	}
	for name, content := range b.HadoopConf {
		write(name, content)
	}
	environment := map[string]string{"HADOOP_CONF_DIR": dir, "HADOOP_USER_NAME": b.User, "TMPDIR": dir, "XDG_STATE_HOME": dir}
	if b.Krb5Conf != nil {
		environment["KRB5_CONFIG"] = write("krb5.conf", b.Krb5Conf)
	}
	for name, value := range environment {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return imports, err
}

func loadBundle() (*Bundle, error) {
	text, err := os.ReadFile(bundleName)
	if err != nil {
		return nil, fmt.Errorf("this command is for the containers of sluice run --on yarn: %w", err)
	}
	var b Bundle
	return &b, json.Unmarshal(text, &b)
}
