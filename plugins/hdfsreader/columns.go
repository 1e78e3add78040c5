package hdfsreader

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/format"
)

type columnSettings struct {
	Name             string  `key:"name" shorthand:"true" doc:"A name in the header, a Parquet field, a JSON path or a partition directory's key. Beside index or value it is only a label."`
	Index            string  `key:"index" doc:"The field's position, from 0. For JSON it may be a path, such as $.a[0].b."`
	Value            *string `key:"value" doc:"A constant."`
	Type             string  `key:"type" doc:"What the values must be: a Hive type, or DataX's string, long, double, boolean or date. If absent, as the file has them."`
	Format           string  `key:"format" alias:"dateFormat" doc:"The Java pattern that dates are written in."`
	Zone             string  `key:"timezone" doc:"The time zone of this column's wall-clock times, in place of the job's."`
	DecimalSeparator string  `key:"decimalSeparator" doc:"A comma, for numbers such as 1.234,5."`
	Round            bool    `key:"round" doc:"Round digits beyond the type's scale half up. By default they make the record dirty."`
}

var stringType = record.Type{Kind: record.String}

// wanted is an entry of column.
type wanted struct {
	columnSettings
	selector format.Selector
	all      bool
}

// origin says where a column's values come from. With neither Field nor Partition, it is Value.
type origin struct {
	Field     *int    `json:"field,omitempty"` // among the decoder's columns
	Partition string  `json:"partition,omitempty"`
	Value     *string `json:"value,omitempty"`
}

func parseColumns(columns []columnSettings, p *job.Params) []wanted {
	if len(columns) == 0 {
		return []wanted{{all: true}}
	}
	parsed := make([]wanted, len(columns))
	for i, c := range columns {
		key := fmt.Sprintf("column[%d]", i)
		w := wanted{columnSettings: c, selector: format.Selector{Name: c.Name, Key: key}}
		index, err := strconv.Atoi(strings.TrimSpace(c.Index))
		switch {
		case c.Index != "" && c.Value != nil:
			_ = p.Fault(key, "a column has index or value, not both")
		case c.Index == "" && c.Value == nil && c.Name == "":
			_ = p.Fault(key, "a column needs an index, a name or a value")
		case c.Index == "":
			w.all = c.Name == "*" && c.Value == nil
		case err != nil:
			w.selector.Name = c.Index
		case index < 0:
			_ = p.Fault(key+".index", "index counts from 0")
		default:
			w.selector.Index = &index
		}
		if c.Name == "null" && (c.Index != "" || c.Value != nil) { // what WeData's console puts for no name
			w.Name = ""
			if w.selector.Index != nil {
				w.selector.Name = ""
			}
		}
		if w.selector.Type, err = record.ReadType(c.Type, stringType); err != nil {
			_ = p.Fault(key+".type", "%v", err)
		}
		if c.Zone != "" {
			if _, err := record.LoadZone(c.Zone); err != nil {
				_ = p.Fault(key+".timezone", "%v", err)
			}
		}
		parsed[i] = w
	}
	return parsed
}

// partition returns the key of the partition directories that the column names, if any.
func (w wanted) partition(keys []string) string {
	at := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, w.Name) })
	if at < 0 || w.Index != "" || w.Value != nil {
		return ""
	}
	return keys[at]
}

// selection is what the job asks of the files themselves.
func (r *reader) selection(partitions partitionKeys, wants engine.Wants) (format.Selection, error) {
	var selection format.Selection
	for _, w := range r.wanted {
		if !w.all && w.Value == nil && w.partition(partitions.all) == "" {
			selection.Columns = append(selection.Columns, w.selector)
		}
	}
	if len(selection.Columns) > 0 && slices.ContainsFunc(r.wanted, func(w wanted) bool { return w.all }) {
		return selection, r.params.Fault(selection.Columns[0].Key, `beside "*", column may list only constants and partition columns`)
	}
	selection.Documents = wants.Documents && len(r.wanted) == 1 && r.wanted[0].all
	return selection, nil
}

// settleColumns puts the decoder's columns together with constants and partitions.
func (r *reader) settleColumns(layout format.Layout, partitions partitionKeys) (columns []engine.Input, origins []origin, err error) {
	add := func(input engine.Input, from origin) {
		columns, origins = append(columns, input), append(origins, from)
	}
	field := 0
	for _, w := range r.wanted {
		if w.all {
			for i, input := range layout.Columns {
				add(input, origin{Field: &i})
			}
			for _, key := range r.implied(layout, partitions) {
				add(engine.Input{Name: key, Type: stringType}, origin{Partition: key})
			}
			continue
		}
		input, from := engine.Input{Type: stringType}, origin{Value: w.Value, Partition: w.partition(partitions.all)}
		if w.Value == nil && from.Partition == "" {
			input, from.Field = layout.Columns[field], new(field)
			field++
		} else if w.Value != nil && r.NullFormat != nil && *w.Value == *r.NullFormat {
			from.Value = nil
		}
		if input, err = w.apply(input, r.params); err != nil {
			return nil, nil, err
		}
		add(input, from)
	}
	nameUniquely(columns)
	return columns, origins, nil
}

// implied returns the partition columns that "*" stands for: those that nothing else gives.
func (r *reader) implied(layout format.Layout, partitions partitionKeys) []string {
	if len(layout.Columns) == 0 { // there are no records, and these alone would pass for all the columns
		return nil
	}
	if layout.Documents {
		if len(partitions.below) > 0 {
			r.params.Warn("path", "documents pass whole, without the partition columns %s: list the columns to add them", strings.Join(partitions.below, ", "))
		}
		return nil
	}
	return slices.DeleteFunc(slices.Clone(partitions.below), func(key string) bool {
		return slices.ContainsFunc(layout.Columns, func(c engine.Input) bool { return strings.EqualFold(c.Name, key) }) ||
			slices.ContainsFunc(r.wanted, func(w wanted) bool { return strings.EqualFold(w.Name, key) })
	})
}

// apply gives a column the name, type and options that the job asks for.
func (w wanted) apply(input engine.Input, p *job.Params) (engine.Input, error) {
	if w.Index != "" || input.Name == "" {
		input.Name = cmp.Or(w.Name, input.Name)
	}
	options := &input.Options
	options.Format, options.Zone = cmp.Or(w.Format, options.Format), cmp.Or(w.Zone, options.Zone)
	options.DecimalSeparator, options.Round = w.DecimalSeparator, w.Round
	if w.Type == "" {
		return input, nil
	}
	var err error
	if input.As, err = record.ReadType(w.Type, input.Type); err != nil {
		return input, p.Fault(w.selector.Key+".type", "%v", err)
	}
	return input, nil
}

// nameUniquely names the columns that have no name after their position, and numbers repeated names.
func nameUniquely(columns []engine.Input) {
	given, used := map[string]bool{}, map[string]bool{}
	for _, c := range columns {
		given[c.Name] = true
	}
	for i := range columns {
		own := columns[i].Name
		base := cmp.Or(own, "column"+strconv.Itoa(i))
		name := base
		for n := 2; used[name] || name != own && given[name]; n++ {
			name = base + "_" + strconv.Itoa(n)
		}
		columns[i].Name, used[name] = name, true
	}
}
