package bulk

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/search"
)

// sender is one lane's goroutine, with the buffers that it reuses.
type sender struct {
	*Loader
	request *request
	partial []byte // the body of a request that is a part of the whole
	reply   []byte
	answers []answer
}

// settle sends entries of the sender's request, which it may overwrite, until each is acknowledged or dirty.
func (s *sender) settle(entries []entry) error {
	outage := s.client.Retry.Outage("a bulk request")
	for {
		sent, body := len(entries), s.bodyOf(entries)
		var err error
		s.reply, err = s.client.Do(s.ctx, search.Request{
			Method: http.MethodPost, Path: s.path, Query: s.query, Body: body, Lines: true,
		}, s.reply[:0])
		if err == nil {
			if entries, err = s.judge(entries); err == nil {
				return nil
			}
		} else if refusal, ok := errors.AsType[*search.Error](err); ok && causedByAnItem(refusal) {
			return s.halve(entries, len(body), refusal)
		}
		if len(entries) < sent {
			outage.Progressed()
		}
		if err = outage.Wait(s.ctx, err); err != nil {
			return s.giveUp(entries, err)
		}
	}
}

func (s *sender) bodyOf(entries []entry) []byte {
	whole := s.request
	if len(entries) == len(whole.entries) {
		return whole.body
	}
	s.partial = s.partial[:0]
	for i := range entries {
		s.partial = append(s.partial, whole.body[entries[i].start:entries[i].end]...)
	}
	return s.partial
}

// halve finds the items for which the server refused a whole request.
func (s *sender) halve(entries []entry, size int, refusal *search.Error) error {
	tooLarge := refusal.Status == http.StatusRequestEntityTooLarge
	switch {
	case len(entries) == 1 && tooLarge:
		return s.reject(&entries[0], record.Reject{Cause: TooLarge, Message: fmt.Sprintf(
			"the document's %d bytes are more than the server takes in one request; see http.max_content_length", size)})
	case len(entries) == 1:
		return s.rejectFor(&entries[0], Refused, refusal)
	case tooLarge:
		s.shrink(size)
	}
	if err := s.settle(entries[:len(entries)/2]); err != nil {
		return err
	}
	return s.settle(entries[len(entries)/2:])
}

// judge acts on the reply to entries. If some are to be sent again, it returns them with a
// transient error.
func (s *sender) judge(entries []entry) (again []entry, err error) {
	if s.answers, err = readAnswers(s.answers[:0], s.reply); err != nil {
		return entries, fmt.Errorf("cannot read the reply to a bulk request: %w", err)
	}
	if len(s.answers) != len(entries) {
		return entries, fmt.Errorf("the server answered for %d of the %d items in a bulk request", len(s.answers), len(entries))
	}
	if err := s.findOwn(entries); err != nil {
		return entries, err
	}
	var totals Totals
	defer func() { s.count(totals) }()
	var waiting map[uint64]bool // the ids that have an item to be sent again
	var passing, fatal error
	again = entries[:0]
	for i := range entries {
		e, a := &entries[i], &s.answers[i]
		switch verdict, cause := a.verdict(e); {
		case verdict == resend:
			if waiting == nil {
				waiting, passing = map[uint64]bool{}, explain(a.refusal)
			}
			waiting[e.key], again = true, append(again, *e)
		case verdict == failed:
			fatal = explain(a.refusal)
		case s.opts.Ordered && waiting[e.key] && e.action != Create:
			// It overtook an earlier item of its id, and must be applied again after that one.
			again = append(again, *e)
		case verdict == dirty:
			if err := s.rejectFor(e, cause, a.refusal); err != nil {
				fatal = err
			}
		default:
			totals.record(e, a)
		}
	}
	if fatal != nil {
		return again, fatal
	}
	return again, retry.Transient(passing)
}

func (t *Totals) record(e *entry, a *answer) {
	t.Written++
	t.Bytes += int64(e.end - e.start)
	switch {
	case a.refusal != nil && e.versioned:
		t.Outdated++
	case e.action == Delete:
		t.Deletes++
	case a.noop:
		t.Unchanged++
	case a.status == http.StatusCreated:
		t.Created++
	}
}

func (s *sender) giveUp(entries []entry, err error) error {
	if !s.opts.DirtyWhenSpent || !retry.IsTransient(err) {
		return err
	}
	reject := record.Reject{Cause: NotDelivered, Message: "the server did not acknowledge the document: " + err.Error()}
	for i := range entries {
		if err := s.reject(&entries[i], reject); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) rejectFor(e *entry, cause record.Cause, refusal *search.Error) error {
	if s.opts.Strict && refusal.Status == http.StatusBadRequest {
		return fmt.Errorf("the server refused a record of %s: %w", e.held.Source, refusal)
	}
	return s.reject(e, record.Reject{
		Cause: cause, Column: fieldIn(refusal.Reason), Message: "the server refused the document: " + refusal.Type + ": " + refusal.Reason,
	})
}

func (s *sender) reject(e *entry, r record.Reject) error {
	if s.opts.Dirty == nil {
		return errors.New(r.Message)
	}
	s.opts.Dirty(e.held, r)
	return nil
}
