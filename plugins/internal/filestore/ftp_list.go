package filestore

import (
	"errors"
	"fmt"
	"io/fs"
	"net/textproto"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jlaffaye/ftp"
)

// stat is also what a listing says of each entry, as a listing's own times may be to the minute or
// the day, in any zone. It gives fs.ErrNotExist for what the server will not show.
func (c *ftpClient) stat(name string) (Info, error) {
	size, err := c.FileSize(name)
	if err == nil && c.IsGetTimeSupported() {
		var modified time.Time
		if modified, err = c.GetTime(name); err == nil {
			return Info{Path: name, Size: size, ModTime: modified}, nil
		}
	}
	if err != nil && !refused(err) {
		return Info{}, err
	}
	reply, _ := errors.AsType[*textproto.Error](err)
	switch dirErr := c.ChangeDir(name); {
	case dirErr == nil:
		resolved, err := c.CurrentDir()
		return Info{Path: name, IsDir: true, ID: idOf(resolved)}, err
	case !refused(dirErr):
		return Info{}, dirErr
	case reply == nil:
		return Info{Path: name, Size: size}, nil
	case reply.Code == ftp.StatusBadCommand || reply.Code == ftp.StatusNotImplemented:
		return Info{}, final{errors.New("the server lacks the SIZE command, without which a transfer cannot be checked")}
	}
	return Info{}, fs.ErrNotExist
}

// enter changes directory. A refusal does not say why, so it looks for the name in the parent.
func (c *ftpClient) enter(dir string) error {
	err := c.ChangeDir(dir)
	if !refused(err) || dir == "/" {
		return err
	}
	siblings, err := c.entries(path.Dir(dir))
	if errors.Is(err, errUnlisted) {
		return fs.ErrNotExist
	} else if err != nil {
		return err
	}
	if listed, ok := siblings[path.Base(dir)]; !ok || !listed.IsDir {
		return fs.ErrNotExist
	}
	// It may have been made, and even removed again, since the first try.
	if err := c.ChangeDir(dir); !refused(err) {
		return err
	}
	if siblings, err = c.entries(path.Dir(dir)); err != nil {
		return err
	} else if _, ok := siblings[path.Base(dir)]; !ok {
		return fs.ErrNotExist
	}
	return c.ChangeDir(dir)
}

var errUnlisted = fmt.Errorf("%w: the server could not open the directory", fs.ErrPermission)

// entries lists a directory, hidden files too, by name. It goes there first, as servers take a
// path given to LIST for a pattern.
func (c *ftpClient) entries(dir string) (map[string]Info, error) {
	if err := c.enter(dir); err != nil {
		return nil, err
	}
	all := "-a"
	if c.IsTimePreciseInList() { // MLSD, which takes no flags
		all = ""
	}
	c.unlisted = false
	listed, err := c.List(all)
	if all != "" && refused(err) {
		all = ""
		listed, err = c.List(all)
	}
	if err != nil {
		return nil, err
	}
	if c.unlisted && len(listed) == 0 {
		if err := c.enter(dir); err != nil { // it may just have been removed
			return nil, err
		}
		return nil, errUnlisted
	}
	found := map[string]Info{}
	for _, e := range listed {
		if isEntry(e.Name) {
			found[e.Name] = Info{Path: path.Join(dir, e.Name), IsDir: e.Type == ftp.EntryTypeFolder, Special: e.Type == ftp.EntryTypeLink}
		}
	}
	if c.IsTimePreciseInList() {
		return found, nil
	}
	// LIST is written for people: the library drops lines that it cannot parse, and spaces that start a name.
	names, err := c.NameList(all)
	if reply, ok := errors.AsType[*textproto.Error](err); err != nil && (!ok || !refused(err) && reply.Code != ftp.StatusFileActionIgnored) {
		return nil, err // other answers are how some servers say that there are no files
	}
	for _, name := range names {
		name = path.Base(name)
		if _, ok := found[name]; !ok && isEntry(name) {
			found[name] = Info{Path: path.Join(dir, name)}
			if trimmed := strings.TrimLeft(name, " "); trimmed != name && !slices.Contains(names, trimmed) {
				delete(found, trimmed)
			}
		}
	}
	return found, nil
}
