package eswriter

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/search"
)

// definition is what an index is made from.
type definition struct {
	Settings object `json:"settings,omitempty"`
	Mappings object `json:"mappings,omitempty"`
	Aliases  object `json:"aliases,omitempty"`
}

// target is what a name stands for on the server. If it is missing, the definition is what
// it would start from.
type target struct {
	definition
	name    string
	exists  bool
	stream  bool
	members []string // the indices behind the name
	index   string   // the one of them that takes writes
	mapping *search.Mapping
	unseen  error // why the account may not look at it, in which case it counts as existing
}

func (t *target) uuid() string {
	uuid, _ := t.Settings["index.uuid"].(string)
	return uuid
}

func (t *target) writeBlocked() bool {
	return slices.ContainsFunc([]string{"write", "read_only", "read_only_allow_delete"}, func(block string) bool {
		return t.Settings["index.blocks."+block] == "true"
	})
}

// loadedAs reports whether the target is the working index of that name, or a clone of it.
func (t *target) loadedAs(working string) bool {
	load := t.mapping.Notes.Load
	return t.exists && load != nil && load.Index == working
}

// get is search.Client.Get with numbers kept as they are written.
func (w *writer) get(ctx context.Context, path string, query url.Values, into any) error {
	var reply json.RawMessage
	if err := w.client.Get(ctx, path, query, &reply); err != nil {
		return err
	}
	return decode(reply, into)
}

// call makes a request that is safe to repeat.
func (w *writer) call(ctx context.Context, method, path string, body any) error {
	return w.client.JSON(ctx, search.Request{Method: method, Path: path, Body: body, Repeatable: true}, nil)
}

// look finds out what a name stands for now.
func (w *writer) look(ctx context.Context, name string) (*target, error) {
	var reply map[string]struct {
		definition
		Stream string `json:"data_stream"`
	}
	t := &target{name: name}
	switch err := w.get(ctx, search.Path(name), url.Values{"flat_settings": {"true"}}, &reply); {
	case search.Is(err, "index_not_found_exception"):
	case search.Status(err) == http.StatusForbidden && !search.Is(err, "cluster_block_exception"):
		t.exists, t.unseen = true, err
	case err != nil:
		return nil, err
	}
	t.members = slices.Sorted(maps.Keys(reply))
	for _, index := range t.members {
		member := reply[index]
		alias, _ := member.Aliases[name].(object)
		t.exists, t.stream = true, member.Stream != ""
		if len(reply) == 1 || t.stream || alias["is_write_index"] == true {
			t.index, t.definition = index, member.definition
		}
	}
	return t, t.readMapping()
}

func (t *target) readMapping() error {
	raw, err := json.Marshal(merged(t.Mappings))
	if err == nil {
		t.mapping, err = search.ParseMapping(cmp.Or(t.index, "the template of "+t.name), raw)
	}
	return err
}

// survey is look, and for a missing index also what the source index and the server's templates hold for it.
func (w *writer) survey(ctx context.Context, name string) (*target, error) {
	t, err := w.look(ctx, name)
	if err != nil || t.exists {
		return t, err
	}
	var template definition
	if template, t.stream, err = w.template(ctx, name); err != nil {
		return nil, err
	}
	t.Aliases, t.Settings = template.Aliases, merged(w.source.Settings, flatSettings(template.Settings))
	if t.Mappings = template.Mappings; !w.Dynamic && w.source.Mappings != nil {
		t.Mappings = merged(w.source.Mappings, template.Mappings)
		// A field is the template's or the source's: a mix of two types would be neither.
		if properties, ok := template.Mappings["properties"].(object); ok {
			maps.Copy(child(t.Mappings, "properties"), properties)
		}
	}
	if err := t.readMapping(); err != nil {
		return nil, err
	}
	t.mapping.Notes.Load = nil // the source's own
	return t, nil
}

type shards struct {
	Total      int `json:"total"`
	Successful int `json:"successful"`
	Failed     int `json:"failed"`
}

// count returns how many documents are searchable in an index, waiting for all of its shards to answer.
func (w *writer) count(ctx context.Context, index string) (int64, error) {
	var reply struct {
		Count  int64  `json:"count"`
		Shards shards `json:"_shards"`
	}
	err := w.client.Retry.Do(ctx, "counting "+index, func() error {
		err := w.client.Get(ctx, search.Path(index, "_count"), nil, &reply)
		if err == nil && reply.Shards.Successful < reply.Shards.Total {
			err = retry.Transient(fmt.Errorf("only %d of the %d shards of %s answered", reply.Shards.Successful, reply.Shards.Total, index))
		}
		return err
	})
	return reply.Count, err
}

func (w *writer) refresh(ctx context.Context, index string) error {
	return w.client.Retry.Do(ctx, "refreshing "+index, func() error {
		var reply struct {
			Shards shards `json:"_shards"`
		}
		err := w.client.JSON(ctx, search.Request{Method: http.MethodPost, Path: search.Path(index, "_refresh")}, &reply)
		if err == nil && reply.Shards.Failed > 0 {
			err = retry.Transient(fmt.Errorf("%d shards of %s failed to refresh", reply.Shards.Failed, index))
		}
		return err
	})
}
