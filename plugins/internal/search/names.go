package search

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

// LongestName is the most bytes that an index's name may have.
const LongestName = 255

// Path joins names into a request's path, escaping each.
func Path(parts ...string) string {
	var path strings.Builder
	for _, part := range parts {
		path.WriteString("/" + strings.ReplaceAll(url.PathEscape(part), "+", "%2B"))
	}
	return path.String()
}

// CheckName says why a name cannot be that of one index or alias to write to. The error does not
// quote the name, which may come from data. A leading dot and date math are refused too: the
// server would take the one for its own index and expand the other.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("an index name cannot be empty")
	case len(name) > LongestName:
		return fmt.Errorf("an index name cannot be longer than %d bytes", LongestName)
	case strings.ContainsAny(name[:1], "_-+."):
		return fmt.Errorf("an index name cannot start with %q", name[0])
	case !utf8.ValidString(name):
		return errors.New("an index name must be valid UTF-8")
	}
	for _, r := range name {
		switch {
		case strings.ContainsRune(`\/*?"<>|,#:`, r) || unicode.IsSpace(r) || unicode.IsControl(r):
			return fmt.Errorf("an index name cannot hold %q", r)
		case unicode.ToLower(r) != r:
			return errors.New("an index name must be in lower case")
		}
	}
	return nil
}

// CheckPattern is CheckName for what a search reads: a list of names joined by commas, which may
// hold *, start with a dot or a remote cluster's name, or be taken out again with a leading -.
func CheckPattern(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		if _, local, remote := strings.Cut(name, ":"); remote {
			name = local
		}
		if name == "_all" {
			continue
		}
		name = strings.TrimPrefix(strings.TrimPrefix(name, "-"), ".")
		if err := CheckName(strings.ReplaceAll(name, "*", "x")); err != nil {
			return err
		}
	}
	return nil
}
