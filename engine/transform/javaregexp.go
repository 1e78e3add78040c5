package transform

import (
	"fmt"
	"regexp"
	"strings"
)

// javaToken cuts a Java regular expression where its meaning may differ from Go's.
var javaToken = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\u[0-9a-fA-F]{4}|\\[pP]\{\w+\}|\\.|\(\?(?:<?[=!]|>|[a-zA-Z-]+[:)])|\[\^?\]?|&&|[*+?}]\+|.`)

var javaOnly = map[string]string{
	"(?=": "lookahead", "(?!": "lookahead", "(?<=": "lookbehind", "(?<!": "lookbehind", "(?>": "an atomic group",
	"*+": "a possessive quantifier", "++": "a possessive quantifier", "?+": "a possessive quantifier", "}+": "a possessive quantifier",
	`\k`: "a back reference", `\G`: "the end of the previous match", `\Z`: "the end before a line break", `\R`: "any line break",
	`\v`: "vertical space", `\h`: "horizontal space", `\X`: "a grapheme cluster",
}

var posixClasses = strings.Fields("Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space")

// compileJavaRegexp returns what matches a whole text as the Java expression does.
func compileJavaRegexp(java string) (*regexp.Regexp, error) {
	var translated strings.Builder
	inClass, dotFlag := false, false
	for _, token := range javaToken.FindAllString(java, -1) {
		feature := javaOnly[token]
		switch {
		case inClass && token == "&&":
			feature = "class intersection"
		case inClass && token[0] == '[':
			feature = "a class inside a class"
		case len(token) == 2 && token[0] == '\\' && token[1] >= '1' && token[1] <= '9':
			feature = "a back reference"
		case token[0] == '\\':
			token = translateEscape(token, inClass)
		case inClass:
			feature, inClass = "", token != "]"
		case token[0] == '[':
			inClass = true
		case strings.HasPrefix(token, "(?") && strings.ContainsAny(token, "Uxd"):
			feature = "the flag U, x or d"
		case strings.HasPrefix(token, "(?") && strings.Contains(token, "s"):
			dotFlag = true
		case token == "." && !dotFlag:
			token = `[^\n\r\x{85}\x{2028}\x{2029}]`
		}
		if feature != "" {
			return nil, fmt.Errorf("%s is %s, which sluice's regular expressions (RE2) lack; use not like, several filters, or expr", token, feature)
		}
		translated.WriteString(token)
	}
	// Alone first, so that an unbalanced bracket cannot pair with ours.
	if _, err := regexp.Compile(translated.String()); err != nil {
		return nil, err
	}
	return regexp.Compile(`\A(?:` + translated.String() + `)\z`)
}

func translateEscape(token string, inClass bool) string {
	switch {
	case len(token) <= 2:
		return token
	case token[1] == 'u':
		return `\x{` + token[2:] + "}"
	case token[1] == 'Q':
		return regexp.QuoteMeta(strings.TrimSuffix(token[2:], `\E`))
	case token[1]|0x20 != 'p':
		return token[1:] // a character outside ASCII
	}
	name := token[3 : len(token)-1]
	for _, posix := range posixClasses {
		if name != posix {
			continue
		}
		if name = strings.ToLower(name); token[1] == 'P' {
			name = "^" + name
		}
		if inClass {
			return "[:" + name + ":]"
		}
		return "[[:" + name + ":]]"
	}
	return token[:3] + strings.TrimPrefix(name, "Is") + "}"
}
