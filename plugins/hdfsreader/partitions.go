package hdfsreader

import (
	"encoding/hex"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/plugins/internal/filestore"
)

const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// partitionKeys are the keys of the key=value directories that hold the files, outermost first.
type partitionKeys struct {
	all   []string
	below []string // those that path does not fix to one value
}

// add notes the keys above the files that one path matched.
func (k *partitionKeys) add(pattern string, files []filestore.Info) {
	fixed, last := fixedPart(pattern), ""
	for _, file := range files {
		if dir := path.Dir(file.Path) + "/"; dir != last {
			last, k.all = dir, addKeys(k.all, dir)
			if below, ok := strings.CutPrefix(dir, fixed); ok {
				k.below = addKeys(k.below, below)
			}
		}
	}
}

// fixedPart returns a path itself, or the directory above a pattern's first wildcard.
func fixedPart(pattern string) string {
	if !filestore.HasWildcard(pattern) {
		return pattern
	}
	return path.Dir(pattern[:strings.IndexAny(pattern, "*?[{")] + "x")
}

func addKeys(keys []string, dir string) []string {
	for key := range partitionsOf(dir) {
		if !slices.ContainsFunc(keys, func(known string) bool { return strings.EqualFold(known, key) }) {
			keys = append(keys, key)
		}
	}
	return keys
}

func partitionsOf(dir string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for name := range strings.SplitSeq(dir, "/") {
			if key, value, ok := strings.Cut(name, "="); ok && key != "" && !yield(unescape(key), unescape(value)) {
				return
			}
		}
	}
}

// partitionValue returns a file's value for a key, or nil.
func partitionValue(file, key string) (found *string) {
	for name, value := range partitionsOf(path.Dir(file)) {
		if strings.EqualFold(name, key) {
			if found = &value; value == nullPartition {
				found = nil
			}
		}
	}
	return found
}

var escapedBytes = regexp.MustCompile(`(%[0-9a-fA-F]{2})+`)

// unescape undoes Hive's escaping of directory names, where a stray % stands for itself.
func unescape(name string) string {
	return escapedBytes.ReplaceAllStringFunc(name, func(escaped string) string {
		if plain, _ := hex.DecodeString(strings.ReplaceAll(escaped, "%", "")); utf8.Valid(plain) {
			return string(plain)
		}
		return escaped
	})
}
