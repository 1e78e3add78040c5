package eswriter

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/retry"
	"github.com/sluice/sluice/plugins/internal/search"
	"github.com/sluice/sluice/plugins/internal/search/bulk"
)

const (
	mergePage      = 1000
	mergeKeepAlive = "10m"
)

// merge copies the working index into one that another run created meanwhile, so that both land.
// The ids are kept, so it is safe to repeat.
func (c *commit) merge(ctx context.Context, t *target) error {
	if err := c.checkTarget(t); err != nil {
		return err
	}
	for _, f := range c.stored {
		if there, mapped := t.mapping.Field(f.path); mapped && f.conflict(there) != "" {
			return c.fault(f, "%s was created while the job ran, and maps it as %s, %s", t.name, there.Type, f.conflict(there))
		}
	}
	if _, err := c.prepare(ctx, t); err != nil {
		return err
	}
	loader := bulk.New(ctx, c.client, bulk.Options{Index: t.name, Type: c.mappingTypeName, Lanes: c.lanes})
	defer loader.Abort()
	if err := c.copyWorking(ctx, loader); err != nil {
		return err
	}
	totals, err := loader.Finish()
	if err != nil {
		return mergeFailure(err)
	}
	count, err := c.count(ctx, c.state.Working)
	if err != nil {
		return err
	}
	if totals.Written != count {
		return fmt.Errorf("only %d of the %d documents of %s were copied to %s", totals.Written, count, c.state.Working, t.name)
	}
	if err := c.refresh(ctx, t.name); err != nil {
		return err
	}
	c.note("%s was created while the job ran, so the documents were added to it.", t.name)
	return c.remove(ctx, c.state.Working)
}

func (c *commit) copyWorking(ctx context.Context, loader *bulk.Loader) error {
	request := search.Request{
		Method: http.MethodPost, Path: search.Path(c.state.Working, "_search"), Query: url.Values{"scroll": {mergeKeepAlive}},
		Body: object{"size": mergePage, "sort": []string{"_doc"}, "version": true},
	}
	var scroll string
	defer func() {
		// It expires by itself if this fails.
		_ = c.client.JSON(ctx, search.Request{Method: http.MethodDelete, Path: "/_search/scroll", Body: object{"scroll_id": []string{scroll}}}, nil)
	}()
	var lines bulk.Buffer
	for {
		var page struct {
			Scroll string `json:"_scroll_id"`
			Hits   struct {
				Hits []struct {
					ID      string          `json:"_id"`
					Routing string          `json:"_routing"`
					Version int64           `json:"_version"`
					Source  json.RawMessage `json:"_source"`
				} `json:"hits"`
			} `json:"hits"`
		}
		if err := c.client.JSON(ctx, request, &page); err != nil {
			return err
		}
		if scroll = page.Scroll; len(page.Hits.Hits) == 0 {
			return nil
		}
		lines.Reset()
		for _, hit := range page.Hits.Hits {
			if len(hit.Source) == 0 {
				return engine.Refused(fmt.Errorf("%s was created while the job ran, and its documents keep no _source to copy; run the job again", c.name))
			}
			item := bulk.Item{Action: c.action, ID: []byte(hit.ID), Routing: []byte(hit.Routing), Document: hit.Source}
			if c.keys.version != nil {
				item.Version, item.VersionType = hit.Version, c.VersionType
			}
			lines.Add(&item)
		}
		if err := loader.Add(&lines); err != nil {
			return mergeFailure(err)
		}
		request = search.Request{Method: http.MethodPost, Path: "/_search/scroll", Body: object{"scroll": mergeKeepAlive, "scroll_id": scroll}}
	}
}

// mergeFailure hands a refusal over to the next run, which writes to the index directly and can
// tell which records are dirty.
func mergeFailure(err error) error {
	if retry.IsTransient(err) {
		return err
	}
	return engine.Refused(fmt.Errorf("the index was created while the job ran, and took only some of its documents; run the job again: %w", err))
}
