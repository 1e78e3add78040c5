package eswriter

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/search"
)

// publish puts the working index under the name. Each round starts from what the server holds, so
// it carries on after a kill, a lost reply, or another run getting in between.
func (c *commit) publish(ctx context.Context, name string) error {
	const races = 5
	outage := c.client.Retry.Outage("publishing " + name)
	var failure error
	published := false
	for lost := 0; ; {
		t, err := c.lookSettled(ctx, name)
		if err != nil {
			return err
		}
		// Another run's change to the mapping of our clone may have taken its mark away.
		unmarkedClone := published && !c.Cleanup && t.exists && t.index != "" && t.index != c.state.Working
		if t.loadedAs(c.state.Working) || unmarkedClone {
			return c.tidy(ctx, t)
		}
		if published {
			c.note("Another run has replaced %s since.", name)
			return nil
		}
		if failure != nil && !retry.IsTransient(failure) {
			if lost++; lost > races || !isRace(failure) {
				return final(failure)
			}
		} else if failure != nil {
			if err := outage.Wait(ctx, failure); err != nil {
				return err
			}
		}
		if failure = c.verify(ctx); failure != nil {
			return final(failure)
		}
		switch {
		case t.exists && !c.Cleanup:
			return final(c.merge(ctx, t))
		case c.Cleanup || !c.version.Has(search.Clone):
			failure = c.swap(ctx, t)
		default:
			failure = c.clone(ctx, t)
		}
		published = failure == nil
	}
}

// lookSettled is look, once an index that may be a new clone has started. Until then it has no mapping.
func (c *commit) lookSettled(ctx context.Context, name string) (*target, error) {
	t, err := c.look(ctx, name)
	if err != nil || c.Cleanup || !t.exists || t.index == "" || t.mapping.Notes.Load != nil {
		return t, err
	}
	if err := c.awaitReplicas(ctx, t.index); err != nil {
		return nil, err
	}
	return c.look(ctx, name)
}

// isRace reports whether a refusal may come from another run having changed the name first.
func isRace(err error) bool {
	return search.Status(err) == http.StatusNotFound || search.Is(err, "resource_already_exists_exception") ||
		search.Is(err, "invalid_index_name_exception") || search.Is(err, "illegal_state_exception") || search.Is(err, "illegal_argument_exception")
}

// verify makes the working index searchable, and checks that it holds what the receipts say.
func (c *commit) verify(ctx context.Context) error {
	working, err := c.look(ctx, c.state.Working)
	if err != nil {
		return err
	}
	if !working.exists || working.uuid() != c.state.UUID {
		return engine.Refused(fmt.Errorf("the working index %s was deleted, or another run has replaced it; run the job again", c.state.Working))
	}
	if err := c.refresh(ctx, c.state.Working); err != nil {
		return err
	}
	count, err := c.count(ctx, c.state.Working)
	if err != nil || c.state.Piped {
		return err
	}
	fewest, most := c.sum.Created-c.sum.Deletes, c.sum.Written-c.sum.Deletes
	if c.state.OneEach {
		fewest = most
	}
	if count < fewest || count > most {
		advice := "run the job again"
		if c.state.OneEach && count < fewest {
			advice = "if records share an id, take back uniqueKeys, or copy _routing too"
		}
		return engine.Refused(fmt.Errorf("the new index holds %d documents for %d records written, so it is not published; %s", count, c.sum.Written, advice))
	}
	if c.outcome.Notes = nil; count < most && c.sum.Deletes == 0 {
		c.note("%d records repeated the id of another, so the index has %d documents.", most-count, count)
	}
	return nil
}

func (c *commit) putSettings(ctx context.Context, index string, settings object) error {
	return c.call(ctx, http.MethodPut, search.Path(index, "_settings"), settings)
}

// clone publishes a new index as a real one under its own name. The server links the files, and
// fails if the name is taken.
func (c *commit) clone(ctx context.Context, t *target) error {
	if err := c.putSettings(ctx, c.state.Working, object{"index.blocks.write": true}); err != nil {
		return err
	}
	settings := maps.Clone(c.state.Final)
	// A clone starts with the default number of replicas, and some servers take no null for that.
	if settings["index.number_of_replicas"] == nil {
		delete(settings, "index.number_of_replicas")
	}
	err := c.client.JSON(ctx, search.Request{
		Method: http.MethodPost, Path: search.Path(c.state.Working, "_clone", t.name), Body: definition{Settings: settings},
	}, nil)
	if status := search.Status(err); status/100 == 4 && !retry.IsTransient(err) &&
		!search.Is(err, "resource_already_exists_exception") && !search.Is(err, "invalid_index_name_exception") {
		c.env.Log.Info("the server does not clone the index, so its name becomes an alias", "reason", err.Error())
		return c.swap(ctx, t)
	}
	return err
}

// swap makes the name an alias of the working index, and takes the old index away in the same step.
func (c *commit) swap(ctx context.Context, old *target) error {
	if len(old.members) > 1 || old.stream {
		return engine.Refused(fmt.Errorf("%s has become a data stream or an alias of several indices, so it is not replaced", old.name))
	}
	working, aliases := c.state.Working, merged(c.state.Aliases, old.Aliases)
	// Only one index can be the write index, so of two runs that find the name free, one fails.
	child(aliases, old.name)["is_write_index"] = true
	actions, err := c.aliasActions(ctx, []string{working}, old.index)
	if err != nil {
		return err
	}
	for alias := range aliases {
		actions = append(actions, object{"add": merged(child(aliases, alias), object{"index": working, "alias": alias})})
	}
	if old.exists {
		if err := c.guardEmpty(ctx, old.index, old.name); err != nil {
			return err
		}
		if old.index == old.name || old.loadedAs(old.index) && old.mapping.Notes.Load.Name == old.name {
			actions = append(actions, object{"remove_index": object{"index": old.index}})
			c.note("The old index %s was removed.", old.index)
		} else {
			for alias := range old.Aliases {
				actions = append(actions, c.removal(old.index, alias))
			}
			c.note("The old index %s was not made by sluice, so it stays, without its aliases.", old.index)
		}
	}
	c.note("%s is an alias of the new index %s.", old.name, working)
	if err := c.putSettings(ctx, working, c.state.Final); err != nil {
		return err
	}
	if err := c.awaitReplicas(ctx, working); err != nil {
		return err
	}
	return c.changeAliases(ctx, actions)
}

// awaitReplicas waits for the copies that are being made. One with no node to go to is not waited for.
func (c *commit) awaitReplicas(ctx context.Context, index string) error {
	const patience = 30 * time.Second
	query := url.Values{"wait_for_no_initializing_shards": {"true"}, "timeout": {"30s"}}
	for {
		err := c.client.JSON(ctx, search.Request{
			Method: http.MethodGet, Path: search.Path("_cluster", "health", index), Query: query, Repeatable: true, Wait: patience,
		}, nil)
		switch search.Status(err) {
		case http.StatusRequestTimeout:
			if t, err := c.look(ctx, index); err != nil || !t.exists {
				return err
			}
			c.env.Log.Info("waiting for replicas", "index", index)
		case http.StatusForbidden, http.StatusGone:
			return nil // the account, or the service, does not tell
		default:
			return err
		}
	}
}

// tidy ends a publication: a clone's original goes, and an aliased index is marked as in use.
func (c *commit) tidy(ctx context.Context, t *target) error {
	if t.index != c.state.Working {
		if err := c.awaitReplicas(ctx, t.index); err != nil {
			return err
		}
		// The clone needs the original until all of its own shards answer.
		if _, err := c.count(ctx, t.index); err != nil {
			return err
		}
		// A clone lists the settings that were reset as nulls, until they are reset once more.
		nulls := maps.Clone(c.state.Final)
		maps.DeleteFunc(nulls, func(key string, _ any) bool {
			value, listed := t.Settings[key]
			return !listed || value != nil
		})
		if len(nulls) > 0 {
			if err := c.putSettings(ctx, t.index, nulls); err != nil {
				return err
			}
		}
		return c.remove(ctx, c.state.Working)
	}
	if t.mapping.Notes.Load.Published {
		return nil
	}
	var mappings object
	if err := decode(t.mapping.Raw, &mappings); err != nil {
		return err
	}
	t.mapping.Notes.Load.Published = true
	child(mappings, "_meta")["sluice"] = t.mapping.Notes
	if err := c.putMapping(ctx, t.index, object{"_meta": mappings["_meta"]}); !search.Is(err, "index_not_found_exception") {
		return err
	}
	return nil // the next reload has replaced it already
}
