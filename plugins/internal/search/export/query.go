package export

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/goccy/go-json"
)

// Query is one search, as plain data. The zero value matches every document.
type Query struct {
	Clause json.RawMessage   `json:"clause,omitempty"`
	Sort   []json.RawMessage `json:"sort,omitempty"`
	// Extra holds the members of a body that bear on which documents match.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
	// PageSize is the most hits to ask for at once; 0 leaves it open.
	PageSize int `json:"pageSize,omitempty"`
	// Includes and Excludes are the body's _source filter. It is left to the caller, because a
	// server that filters a document rewrites its numbers as doubles.
	Includes, Excludes []string `json:"-"`
}

var (
	// idleKeys do not change which documents a body finds, nor their _source.
	idleKeys = []string{"track_total_hits", "track_scores", "timeout", "explain", "profile", "version", "seq_no_primary_term", "stats"}

	refusedKeys = []string{
		"aggs", "aggregations", "collapse", "docvalue_fields", "fields", "highlight", "indices_boost", "knn", "pit", "rank",
		"rescore", "retriever", "script_fields", "search_after", "slice", "stored_fields", "suggest", "terminate_after",
	}

	uriParameters = map[string]string{
		"q": "query", "df": "default_field", "analyzer": "analyzer", "default_operator": "default_operator",
		"analyze_wildcard": "analyze_wildcard", "lenient": "lenient",
	}
)

// ParseQueries reads a JSON value that is a query clause, a whole request body, a string that holds
// either or starts with ?q=, or a list of those. No value is one query for all documents.
func ParseQueries(value []byte) ([]Query, error) {
	var text string
	if json.Unmarshal(value, &text) == nil {
		if text = strings.TrimSpace(text); strings.HasPrefix(text, "?") {
			q, err := parseURI(text[1:])
			return []Query{q}, err
		}
		value = []byte(text)
	}
	var items []json.RawMessage
	switch value = bytes.TrimSpace(value); {
	case len(value) == 0:
	case value[0] != '{' && value[0] != '[':
		return nil, errors.New(`must be a JSON query or start with ?q=; to read one from a file, write "${file:PATH}"`)
	case value[0] == '{':
		q, err := parseBody(value)
		return []Query{q}, err
	default:
		if err := json.Unmarshal(value, &items); err != nil {
			return nil, fmt.Errorf("is not valid JSON: %w", err)
		}
	}
	var all []Query
	for i, item := range items {
		queries, err := ParseQueries(item)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
		all = append(all, queries...)
	}
	if all == nil {
		all = []Query{{}}
	}
	return all, nil
}

func parseURI(text string) (q Query, err error) {
	options := map[string]string{}
	for pair := range strings.SplitSeq(text, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if name == "lowercase_expanded_terms" {
			continue // servers have done this by themselves since version 5
		}
		option, known := uriParameters[name]
		if _, repeated := options[option]; !known || repeated {
			return q, fmt.Errorf("has the unknown or repeated parameter %q; the parameters are %s, and a & in the search is written %%26",
				name, strings.Join(slices.Sorted(maps.Keys(uriParameters)), ", "))
		}
		if options[option], err = url.QueryUnescape(value); err != nil {
			return q, fmt.Errorf("%w; a %% in the search is written %%25", err)
		}
	}
	if strings.TrimSpace(options["query"]) == "" {
		return q, errors.New("has nothing after q=")
	}
	q.Clause, err = json.Marshal(map[string]any{"query_string": options})
	return q, err
}

func parseBody(text []byte) (q Query, err error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(text, &members); err != nil {
		return q, fmt.Errorf("is not valid JSON: %w", err)
	}
	var clauses []json.RawMessage
	for _, key := range slices.Sorted(maps.Keys(members)) {
		switch value := members[key]; {
		case key == "query" || key == "post_filter":
			if string(value) != "{}" {
				clauses = append(clauses, value)
			}
		case key == "min_score" || key == "runtime_mappings":
			if q.Extra == nil {
				q.Extra = map[string]json.RawMessage{}
			}
			q.Extra[key] = value
		case key == "size":
			if json.Unmarshal([]byte(strings.Trim(string(value), `"`)), &q.PageSize) != nil || q.PageSize < 1 {
				return q, errors.New("size is the size of a page, so it must be a whole number above 0")
			}
		case key == "sort":
			q.Sort = ParseSort(value)
		case key == "_source":
			if err := q.parseSourceFilter(value); err != nil {
				return q, err
			}
		case key == "from" && string(value) == "0", slices.Contains(idleKeys, key):
		case key == "from" || slices.Contains(refusedKeys, key):
			return q, fmt.Errorf("%s is not supported: an export reads the _source of every document that matches; remove it", key)
		case len(members) == 1:
			clauses = append(clauses, text)
		default:
			return q, fmt.Errorf("%s is no key of a request body, and a bare clause has only one key; join clauses with bool, under query", key)
		}
	}
	if len(clauses) == 1 {
		q.Clause = clauses[0]
	} else if len(clauses) == 2 { // post_filter, which sorts first, must not add to the score
		q.Clause = fmt.Appendf(nil, `{"bool":{"filter":%s,"must":%s}}`, clauses[0], clauses[1])
	}
	return q, nil
}

// ParseSort reads one sort key or a list of them. Index order alone counts as no sort.
func ParseSort(value []byte) []json.RawMessage {
	var keys []json.RawMessage
	if len(value) > 0 && json.Unmarshal(value, &keys) != nil {
		keys = []json.RawMessage{value}
	}
	return slices.DeleteFunc(keys, func(key json.RawMessage) bool {
		text := strings.TrimLeft(string(key), "{ ")
		return text == "}" || text == `""` || strings.HasPrefix(text, `"_doc"`) || strings.HasPrefix(text, `"_shard_doc"`)
	})
}

func sortsByIndex(key json.RawMessage) bool {
	return strings.HasPrefix(strings.TrimLeft(string(key), "{ "), `"_index"`)
}

// names is a list that may be written as its one item.
type names []string

func (n *names) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		text = fmt.Appendf(nil, "[%s]", text)
	}
	return json.Unmarshal(text, (*[]string)(n))
}

func (q *Query) parseSourceFilter(value []byte) error {
	var filter struct{ Includes, Excludes, Include, Exclude names }
	var err error
	switch {
	case string(value) == "true":
	case value[0] == '{':
		err = json.Unmarshal(value, &filter)
	default:
		err = filter.Includes.UnmarshalJSON(value)
	}
	if err != nil {
		return errors.New("_source must be true, a list of fields, or an object with includes and excludes")
	}
	q.Includes, q.Excludes = slices.Concat(filter.Includes, filter.Include), slices.Concat(filter.Excludes, filter.Exclude)
	return nil
}

// And returns the query narrowed by a further clause.
func (q Query) And(clause any) Query {
	both := map[string]any{"filter": clause}
	if q.Clause != nil {
		both["must"] = q.Clause
	}
	q.Clause, _ = json.Marshal(map[string]any{"bool": both}) // clauses are plain data
	return q
}

// body starts a request's body.
func (q Query) body() map[string]any {
	body := map[string]any{}
	for key, value := range q.Extra {
		body[key] = value
	}
	if q.Clause != nil {
		body["query"] = q.Clause
	}
	return body
}
