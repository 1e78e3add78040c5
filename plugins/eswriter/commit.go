package eswriter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/search"
)

// commit is one call of Commit.
type commit struct {
	*writer
	state   state
	sum     tally
	outcome engine.Outcome
}

func readRun(saved json.RawMessage, receipts []engine.Receipt) (s state, sum tally, err error) {
	sum.Indices = map[string]string{}
	for _, receipt := range receipts {
		var part tally
		if err := json.Unmarshal(receipt.Detail, &part); err != nil {
			return s, sum, fmt.Errorf("a task's receipt is damaged: %w", err)
		}
		sum.Add(part.Totals)
		maps.Copy(sum.Indices, part.Indices)
	}
	err = decode(saved, &s)
	return s, sum, err
}

// Commit implements engine.Writer.
func (w *writer) Commit(ctx context.Context, saved json.RawMessage, receipts []engine.Receipt) (_ engine.Outcome, err error) {
	c := &commit{writer: w}
	if c.state, c.sum, err = readRun(saved, receipts); err != nil {
		return c.outcome, err
	}
	names := []string{w.name.sample()}
	if w.name.varies() {
		names = slices.Sorted(maps.Keys(c.sum.Indices))
	}
	if c.state.Working != "" {
		err = c.publish(ctx, names[0])
	} else {
		err = c.finishLive(ctx, names)
	}
	if err == nil {
		err = c.addAliases(ctx, names)
	}
	if err != nil {
		return engine.Outcome{}, err
	}
	for _, name := range names {
		c.outcome.Outputs = append(c.outcome.Outputs, w.client.URL(name))
	}
	if c.sum.Unchanged > 0 {
		c.note("%d records changed nothing: their documents were the same already, or a pipeline dropped them.", c.sum.Unchanged)
	}
	if c.sum.Outdated > 0 {
		c.note("%d records were passed over, as the index has their version or a later one.", c.sum.Outdated)
	}
	return c.outcome, nil
}

func (c *commit) note(format string, args ...any) {
	c.outcome.Notes = append(c.outcome.Notes, fmt.Sprintf(format, args...))
}

// final marks a refusal that trying again will not change, so that the next run starts afresh.
func final(err error) error {
	if search.Status(err) == 0 || retry.IsTransient(err) {
		return err
	}
	return engine.Refused(err)
}

// finishLive makes what was written to live indices searchable.
func (c *commit) finishLive(ctx context.Context, names []string) error {
	if c.state.UUID != "" {
		t, err := c.look(ctx, names[0])
		if err != nil {
			return err
		}
		// An alias or a data stream may have rolled over, and then still leads to the documents.
		if len(t.members) <= 1 && t.uuid() != c.state.UUID {
			return engine.Refused(fmt.Errorf("%s was deleted or replaced while the job was writing to it; run the job again", t.name))
		}
	}
	if !c.Refresh || c.sum.Written == 0 {
		return nil
	}
	for _, name := range names {
		switch err := c.refresh(ctx, name); {
		case search.Status(err) == http.StatusForbidden:
			c.note("The account may not refresh %s, so its documents become searchable at its next refresh.", name)
		case err != nil:
			return final(err)
		}
	}
	return nil
}

// addAliases gives the indices the job's aliases, unless they have them already.
func (c *commit) addAliases(ctx context.Context, names []string) error {
	if len(c.aliases) == 0 {
		return nil
	}
	var indices []string
	for _, name := range names {
		t, err := c.look(ctx, name)
		if err != nil {
			return err
		}
		indices = append(indices, t.index)
	}
	return final(c.client.Retry.Do(ctx, "changing aliases", func() error {
		actions, err := c.aliasActions(ctx, indices, "")
		if err != nil {
			return err
		}
		if err = c.changeAliases(ctx, actions); search.Status(err) == http.StatusNotFound {
			return retry.Transient(err) // another run moved the alias first
		}
		return err
	}))
}

// aliasActions returns what gives the indices the job's aliases. replaced is an index whose aliases
// pass to them anyway.
func (c *commit) aliasActions(ctx context.Context, indices []string, replaced string) ([]object, error) {
	var actions []object
	for _, alias := range c.aliases {
		var holders map[string]json.RawMessage
		if err := c.client.Get(ctx, search.Path("_alias", alias), nil, &holders); err != nil && search.Status(err) != http.StatusNotFound {
			return nil, err
		}
		for _, index := range indices {
			if holders[index] == nil && holders[replaced] == nil {
				actions = append(actions, object{"add": object{"index": index, "alias": alias}})
			}
		}
		for holder := range holders {
			if c.AliasMode != "exclusive" || holder == replaced || slices.Contains(indices, holder) {
				continue
			}
			if err := c.guardEmpty(ctx, holder, alias); err != nil {
				return nil, err
			}
			actions = append(actions, c.removal(holder, alias))
		}
	}
	return actions, nil
}

// removal fails if the alias has moved, which the server would otherwise pass over.
func (w *writer) removal(index, alias string) object {
	remove := object{"index": index, "alias": alias}
	if w.version.Has(search.AliasMustExist) {
		remove["must_exist"] = true
	}
	return object{"remove": remove}
}

// changeAliases applies all the actions or none. It is sent once: repeated, it could remove what it had added.
func (w *writer) changeAliases(ctx context.Context, actions []object) error {
	if len(actions) == 0 {
		return nil
	}
	var reply struct {
		Acknowledged bool `json:"acknowledged"`
	}
	err := w.client.JSON(ctx, search.Request{Method: http.MethodPost, Path: "/_aliases", Body: object{"actions": actions}}, &reply)
	if err == nil && !reply.Acknowledged {
		err = retry.Transient(errors.New("the cluster has not acknowledged the change of aliases"))
	}
	return err
}

// guardEmpty refuses to put no documents in the place of an index that has some.
func (c *commit) guardEmpty(ctx context.Context, index, name string) error {
	if c.sum.Written > c.sum.Deletes || c.env.AllowEmpty {
		return nil
	}
	count, err := c.count(ctx, index)
	if err == nil && count > 0 {
		err = engine.Refused(fmt.Errorf("there are no records to write, so the %d documents of %s stay; set allowEmpty: true to replace them with none", count, name))
	}
	return err
}
