package job

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// ParseParams reads the argument of DataX's -p flag: -Dk=v -Dk2='a b'.
func ParseParams(s string) (map[string]string, error) {
	words, err := splitWords(s)
	if err != nil {
		return nil, err
	}
	variables := map[string]string{}
	for i := 0; i < len(words); i++ {
		definition, ok := strings.CutPrefix(words[i], "-D")
		if ok && definition == "" && i+1 < len(words) {
			i++
			definition = words[i]
		}
		name, value, hasValue := strings.Cut(definition, "=")
		if !ok || !hasValue || name == "" {
			// The word is not shown, as it may be the second half of a password.
			return nil, fmt.Errorf("word %d of -p is not of the form -Dname=value; put quotes round a value with spaces: -Dname='a b'", i+1)
		}
		variables[name] = value
	}
	return variables, nil
}

// splitWords splits as a shell does, except that a backslash escapes only a quote or a space:
// delimiters such as \t and Windows paths arrive as typed.
func splitWords(s string) ([]string, error) {
	var words []string
	var word []byte
	var quote byte
	inWord := false
	for i := 0; i < len(s); i++ {
		c := s[i]
		switch {
		case c == '\\' && i+1 < len(s) && (quote == '"' && s[i+1] == '"' || quote == 0 && strings.IndexByte(`"' `, s[i+1]) >= 0):
			i++
			word = append(word, s[i])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && c < unicode.MaxASCII && unicode.IsSpace(rune(c)):
			if inWord {
				words = append(words, string(word))
			}
			word, inWord = word[:0], false
			continue
		default:
			word = append(word, c)
		}
		inWord = true
	}
	if quote != 0 {
		return nil, errors.New("a quote in -p is never closed")
	}
	if inWord {
		words = append(words, string(word))
	}
	return words, nil
}
