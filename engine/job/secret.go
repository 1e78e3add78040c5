package job

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const hidden = "***"

// Secret is a setting that must never be shown. It prints and marshals as ***.
type Secret string

// Reveal returns the value itself.
func (s Secret) Reveal() string { return string(s) }

func (Secret) String() string { return hidden }

// Format hides the value from every verb of package fmt.
func (Secret) Format(f fmt.State, _ rune) { fmt.Fprint(f, hidden) }

// MarshalText hides the value from encoders and loggers.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }

// Redact blanks every secret that the job holds, and the password of any URL.
func (j *Job) Redact(s string) string { return j.file.secrets.redact(s) }

// urlPassword takes a slash for part of a password only if what precedes it cannot be a port.
var urlPassword = regexp.MustCompile(`(://[^/\s:"\[]*:)([^/\s"]+|\d*[^\d/\s"@,][^\s"@,]*)@`)

func hideURLPasswords(s string) string {
	if !strings.Contains(s, "@") {
		return s
	}
	return urlPassword.ReplaceAllString(s, "${1}"+hidden+"@")
}

type secrets struct {
	mu     sync.Mutex
	values map[string]bool
	sorted []string // longest first, as one may hold another; nil when out of date
}

// add takes a value in the forms that it has in URLs and in quoted text too.
func (s *secrets) add(value string) {
	if strings.TrimSpace(value) == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string]bool{}
	}
	quoted := appendQuoted(nil, value)
	for _, form := range []string{value, url.QueryEscape(value), url.PathEscape(value), string(quoted[1 : len(quoted)-1])} {
		s.values[form] = true
	}
	s.sorted = nil
}

func (s *secrets) addNode(n *node) {
	n.secret = true
	if n.given() {
		s.add(n.text)
	}
	for _, value := range n.external {
		s.add(value)
	}
	for _, child := range n.children {
		s.addNode(child)
	}
}

func (s *secrets) addURLPasswords(text string) {
	if !strings.Contains(text, "@") {
		return
	}
	for _, match := range urlPassword.FindAllStringSubmatch(text, -1) {
		s.add(match[2])
		if plain, err := url.PathUnescape(match[2]); err == nil {
			s.add(plain)
		}
	}
}

func (s *secrets) longestFirst() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sorted == nil {
		for value := range s.values {
			s.sorted = append(s.sorted, value)
		}
		slices.SortFunc(s.sorted, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	}
	return s.sorted
}

func (s *secrets) redact(text string) string {
	// A short password is blanked only as a whole word: "elastic" must not eat "elasticsearch".
	const short = 8
	for _, value := range s.longestFirst() {
		if len(value) >= short {
			text = strings.ReplaceAll(text, value, hidden)
		} else {
			text = hideWord(text, value)
		}
	}
	return hideURLPasswords(text)
}

func hideWord(text, word string) string {
	var out strings.Builder
	done := 0
	for from := 0; ; {
		i := strings.Index(text[from:], word)
		if i < 0 {
			return out.String() + text[done:]
		}
		start, end := from+i, from+i+len(word)
		from = start + 1
		if (start == 0 || !isNameByte(text[start-1])) && (end == len(text) || !isNameByte(text[end])) {
			out.WriteString(text[done:start] + hidden)
			done, from = end, end
		}
	}
}
