package job

import "strings"

var wordSeparators = strings.NewReplacer("_", "", "-", "", " ", "", ".", "")

// Nearest returns the valid word that word is most likely a misspelling of, if there is one.
func Nearest(word string, valid []string) (string, bool) {
	fold := func(s string) []rune { return []rune(wordSeparators.Replace(strings.ToLower(s))) }
	typed := fold(word)
	best, least := "", 0
	for _, candidate := range valid {
		meant := fold(candidate)
		allowed := min(max(len(typed), len(meant))/4, 2)
		if max(len(typed)-len(meant), len(meant)-len(typed)) > allowed {
			continue
		}
		if d := editDistance(typed, meant); d <= allowed && (best == "" || d < least) {
			best, least = candidate, d
		}
	}
	return best, best != ""
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b []rune) int {
	older, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, above, row = above, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(above[j], row[j-1], above[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = above[j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
