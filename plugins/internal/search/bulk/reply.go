package bulk

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
	"github.com/sluice/sluice/plugins/internal/search"
)

// The causes for which an item is dirty.
const (
	Refused      record.Cause = "refused-by-server"
	IDExists     record.Cause = "id-exists"
	NoDocument   record.Cause = "no-such-document"
	BadIndexName record.Cause = "bad-index-name"
	TooLarge     record.Cause = "too-large"
	NotDelivered record.Cause = "not-delivered"
)

// answer is the server's word on one item.
type answer struct {
	status  int
	noop    bool
	refusal *search.Error
	own     bool // the document that a create ran into is the one that it holds
}

func readAnswers(answers []answer, reply []byte) ([]answer, error) {
	top := jsonscan.Object(reply, 0)
	for top.Next() {
		if string(top.Key()) != "items" {
			continue
		}
		items := top.Array()
		for items.Next() {
			item := items.Object()
			var a answer
			if item.Next() {
				members := item.Object()
				a = readAnswer(&members)
				item.Resume(members.Finish())
			}
			items.Resume(item.Finish())
			if a.status == 0 {
				return answers, errors.New("an item has no status")
			}
			answers = append(answers, a)
		}
		top.Resume(items.Finish())
	}
	return answers, top.Err()
}

func readAnswer(members *jsonscan.Members) answer {
	var a answer
	var refusal []byte
	for members.Next() {
		switch string(members.Key()) {
		case "status":
			a.status, _ = strconv.Atoi(string(members.Bytes()))
		case "result":
			a.noop = string(members.Bytes()) == `"noop"`
		case "error":
			refusal = members.Bytes()
		case "failure_store":
			if string(members.Bytes()) == `"used"` {
				a.refusal = &search.Error{Type: "failure_store", Reason: "it was put in the data stream's failure store, which holds the reason"}
			}
		}
	}
	if refusal != nil {
		a.refusal = search.ParseError(a.status, refusal)
	}
	return a
}

type verdict uint8

const (
	written verdict = iota
	dirty
	resend
	failed
)

func (a *answer) verdict(e *entry) (verdict, record.Cause) {
	if a.refusal == nil {
		if a.status/100 == 2 || a.status == http.StatusNotFound && e.action == Delete {
			return written, ""
		}
		a.refusal = &search.Error{Status: a.status}
	}
	switch r := a.refusal; {
	case r.Passing():
		return resend, ""
	case a.status == http.StatusConflict && (e.versioned || e.action == Create && (e.ownID || a.own)):
		return written, ""
	case a.status == http.StatusConflict && e.action == Create:
		return dirty, IDExists
	case a.status == http.StatusConflict: // another writer got between an update's read and its write
		return resend, ""
	case r.Type == "document_missing_exception":
		return dirty, NoDocument
	case r.Type == "invalid_index_name_exception" && e.ownIndex:
		return dirty, BadIndexName
	case faultOfTheJob(r):
		return failed, ""
	case a.status == http.StatusBadRequest || a.status/100 == 2 || r.Has("fail_processor_exception"):
		return dirty, Refused
	}
	return failed, ""
}

var (
	jobTypes = []string{
		"index_closed_exception", "validation_exception", "invalid_index_name_exception", "index_not_found_exception",
		"cluster_block_exception", "security_exception", "invalid_type_name_exception",
	}
	// The server gives these the same type as faults of one record, so only their words tell them apart.
	jobReasons = []string{
		"pipeline with id [", "Limit of total fields", "Limit of nested fields", "no write index is defined",
		"only write ops with an op_type of create", "Rejecting mapping update to", "type is missing",
		"unrecognized parameter", "Unknown value for refresh", "failed to parse setting [", "cannot parse ActiveShardCount",
		"explicit index in bulk is not allowed", "maximum shards open", "shards open;",
	}
)

// faultOfTheJob reports whether any record would be refused in the same way.
func faultOfTheJob(r *search.Error) bool {
	// A parse error ends by quoting the record's value, which must have no say.
	reason, _, _ := strings.Cut(r.Reason, "Preview of field's value")
	reason, _, _ = strings.Cut(reason, "in document with id")
	return slices.Contains(jobTypes, r.Type) ||
		slices.ContainsFunc(jobReasons, func(words string) bool { return strings.Contains(reason, words) })
}

// causedByAnItem reports whether a smaller request may get through where this one was refused.
func causedByAnItem(r *search.Error) bool {
	return r.Status == http.StatusRequestEntityTooLarge || r.Status == http.StatusBadRequest && r.Type != "" && !faultOfTheJob(r)
}

func explain(r *search.Error) error {
	if r.Status == http.StatusTooManyRequests && r.Type == "cluster_block_exception" {
		return fmt.Errorf("the server's disk is too full to take writes; free some space: %w", r)
	}
	return fmt.Errorf("the server refused to write: %w", r)
}

var fieldNamed = regexp.MustCompile(`(?:field|mapping for|introduction of) \[([^\]]{1,200})\]`)

// fieldIn returns the field that a refusal's reason names, if any.
func fieldIn(reason string) string {
	if match := fieldNamed.FindStringSubmatch(reason); match != nil {
		return match[1]
	}
	return ""
}
