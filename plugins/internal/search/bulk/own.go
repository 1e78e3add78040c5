package bulk

import (
	"bytes"
	"cmp"
	"net/http"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/plugins/internal/search"
)

type address struct {
	ID      string `json:"_id"`
	Index   string `json:"_index"`
	Routing string `json:"routing,omitempty"`
}

// findOwn marks the creates that ran into the very document that they hold. That is what a lost
// reply, a retried task and a resumed run all look like, and none of them makes a record dirty.
func (s *sender) findOwn(entries []entry) error {
	var asked []*answer
	var addresses []address
	var documents [][]byte
	for i := range entries {
		e, a := &entries[i], &s.answers[i]
		if a.status != http.StatusConflict || a.refusal == nil || e.action != Create || e.ownID {
			continue
		}
		action, document, _ := bytes.Cut(s.request.body[e.start:e.end-1], []byte("\n"))
		var line struct {
			Create address `json:"create"`
		}
		if err := json.Unmarshal(action, &line); err != nil {
			return err
		}
		line.Create.Index = cmp.Or(a.refusal.Index, line.Create.Index, s.opts.Index)
		asked, addresses, documents = append(asked, a), append(addresses, line.Create), append(documents, document)
	}
	if len(asked) == 0 {
		return nil
	}
	var reply struct {
		Docs []struct {
			Source json.RawMessage `json:"_source"`
		} `json:"docs"`
	}
	err := s.client.JSON(s.ctx, search.Request{
		Method: http.MethodPost, Path: "/_mget", Body: map[string]any{"docs": addresses}, Repeatable: true,
	}, &reply)
	if search.Status(err) == http.StatusForbidden {
		return nil // an account that may not read cannot tell, so the records are dirty
	}
	for i := range min(len(asked), len(reply.Docs)) {
		asked[i].own = bytes.Equal(reply.Docs[i].Source, bytes.TrimSpace(documents[i]))
	}
	return err
}
