package eswriter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine/job"
	"github.com/sluice/sluice/engine/record"
)

// column is one entry of the job's "column" list.
type column struct {
	Name string `key:"name" required:"true" shorthand:"true" doc:"The field's name. _id, _routing and _source give the id, the routing and the whole document."`
	Type string `key:"type" doc:"A mapping type such as keyword, long or geo_point; a Hive type; or id, routing or version, which are not stored. With none, the reader's type is kept."`

	Format    string `key:"format" doc:"The pattern by which text is read as a date."`
	Zone      string `key:"timezone" alias:"Timezone" doc:"The zone of a date that names none, in place of the job's."`
	Origin    bool   `key:"origin" doc:"Send a date's text as it is, and put its format in the mapping."`
	DstFormat string `key:"dstFormat" doc:"A date's format in the mapping."`

	Array     bool   `key:"array" doc:"Split the text into an array at each splitter."`
	Splitter  string `key:"splitter" doc:"This column's own splitter."`
	DstArray  bool   `key:"dstArray" doc:"Store the items of a numeric array as numbers, not as strings."`
	JSONArray bool   `key:"json_array" doc:"The text is JSON, such as an array of the column's type."`

	Combine   []string `key:"combineFields" doc:"Columns whose values, joined, are the id. They are not stored."`
	Separator string   `key:"combineFieldsValueSeparator" default:"-" doc:"What joins combineFields."`

	Analyzer       job.Raw `key:"analyzer" doc:"Copied into the mapping."`
	SearchAnalyzer job.Raw `key:"search_analyzer" doc:"Copied into the mapping."`
	Norms          job.Raw `key:"norms" doc:"Copied into the mapping of a text field."`
	IndexOptions   job.Raw `key:"index_options" doc:"Copied into the mapping of a text field."`
	Fields         job.Raw `key:"fields" doc:"Multi-fields, copied into the mapping."`
	Indexed        job.Raw `key:"index" doc:"Copied into the mapping."`
	DocValues      job.Raw `key:"doc_values" doc:"Copied into the mapping."`
	IgnoreAbove    job.Raw `key:"ignore_above" doc:"Copied into the mapping."`
	Ordinals       job.Raw `key:"eager_global_ordinals" doc:"Copied into the mapping of a keyword field."`
	Tree           job.Raw `key:"tree" doc:"Copied into the mapping of a geo_shape field."`
	Precision      job.Raw `key:"precision" doc:"Copied into the mapping of a geo_shape field."`
	Dynamic        job.Raw `key:"dynamic" doc:"Copied into the mapping of an object or nested field."`
	Other          job.Raw `key:"other_params" doc:"Any further parameters of the field's mapping."`

	Comment job.Ignored `key:"comment" doc:"For people."`

	// At most one of these is set, from Type.
	role        role
	mappingType string
	hiveType    record.Type

	parameters object // for the mapping
}

// role is what a column is for.
type role uint8

const (
	stored role = iota
	asID
	asRouting
	asVersion
	asDocument
	unstored
)

var (
	rolesByType = map[string]role{"id": asID, "routing": asRouting, "version": asVersion}
	rolesByName = map[string]role{
		record.IDColumn: asID, record.RoutingColumn: asRouting, record.SourceColumn: asDocument, record.IndexColumn: unstored,
	}
)

// family groups the mapping types that take the same values.
type family uint8

const (
	other family = iota // only the server knows what fits
	textual
	numeric
	boolean
	temporal
	structured
)

type mappingType struct {
	family family
	// kind is what the field holds.
	kind record.Kind
}

var mappingTypes = map[string]mappingType{
	"keyword": {textual, record.String}, "text": {textual, record.String}, "wildcard": {textual, record.String},
	"constant_keyword": {textual, record.String}, "match_only_text": {textual, record.String},
	"search_as_you_type": {textual, record.String},

	"byte": {numeric, record.Int8}, "short": {numeric, record.Int16}, "integer": {numeric, record.Int32}, "long": {numeric, record.Int64},
	"float": {numeric, record.Float32}, "half_float": {numeric, record.Float32},
	"double": {numeric, record.Float64}, "scaled_float": {numeric, record.Float64}, "unsigned_long": {numeric, record.Decimal},

	"boolean": {boolean, record.Bool}, "date": {temporal, record.Instant}, "date_nanos": {temporal, record.Instant},

	"object": {structured, record.JSON}, "nested": {structured, record.JSON}, "flattened": {structured, record.JSON},
	"flat_object": {structured, record.JSON},

	"binary": {other, record.Bytes}, "ip": {other, record.String}, "ip_range": {other, record.String},
	"geo_point": {other, record.String}, "completion": {other, record.String}, "token_count": {other, record.String},
	"geo_shape": {other, record.JSON}, "integer_range": {other, record.JSON}, "long_range": {other, record.JSON},
	"float_range": {other, record.JSON}, "double_range": {other, record.JSON}, "date_range": {other, record.JSON},
	"dense_vector": {other, record.JSON}, "knn_vector": {other, record.JSON}, "join": {other, record.JSON},
}

func (c *column) check(p *job.Params, at int) {
	key := fmt.Sprintf("column[%d].", at)
	name := strings.ToLower(strings.TrimSpace(c.Type))
	_, isMappingType := mappingTypes[name]
	switch {
	case name == "parent":
		p.Fault(key+"type", "parent went with Elasticsearch 5; map a join field, and give the parent's id as the routing")
	case c.Name == "pk":
		c.role = asID
	case rolesByType[name] != stored:
		c.role = rolesByType[name]
	case isMappingType:
		c.mappingType = name
	case name == "array":
		c.hiveType = record.Type{Kind: record.JSON}
	case name != "":
		c.parseHiveType(p, key+"type")
	}
	if len(c.Combine) > 0 && c.role != asID {
		p.Fault(key+"combineFields", "is only for a column of type id")
	}
	if c.Zone != "" {
		if _, err := record.LoadZone(c.Zone); err != nil {
			p.Fault(key+"timezone", "%v", err)
		}
	}
	c.readParameters(p, key)
}

func (c *column) parseHiveType(p *job.Params, key string) {
	var err error
	if c.hiveType, err = record.ParseType(c.Type); err == nil {
		return
	}
	known := slices.Sorted(maps.Keys(mappingTypes))
	if near, ok := job.Nearest(strings.ToLower(c.Type), known); ok {
		p.Fault(key, "%q is not a type; did you mean %q?", c.Type, near)
	} else {
		p.Fault(key, "%v; or id, routing, version, or a mapping type: %s", err, strings.Join(known, ", "))
	}
}

// readParameters passes over what does not apply to the column's type, as DataX does: its own
// examples carry such keys, and the server would refuse them.
func (c *column) readParameters(p *job.Params, key string) {
	c.parameters = object{}
	for _, parameter := range []struct {
		name  string
		value job.Raw
		only  string
	}{
		{"index", c.Indexed, ""}, {"doc_values", c.DocValues, ""}, {"ignore_above", c.IgnoreAbove, ""}, {"fields", c.Fields, ""},
		{"analyzer", c.Analyzer, "text completion token_count search_as_you_type"},
		{"search_analyzer", c.SearchAnalyzer, "text completion search_as_you_type"},
		{"norms", c.Norms, "text"}, {"index_options", c.IndexOptions, "text"}, {"eager_global_ordinals", c.Ordinals, "keyword"},
		{"tree", c.Tree, "geo_shape"}, {"precision", c.Precision, "geo_shape"}, {"dynamic", c.Dynamic, "object nested"},
	} {
		var value any
		if decode(parameter.value, &value) != nil || value == nil {
			continue
		}
		if parameter.only != "" && c.mappingType != "" && !slices.Contains(strings.Fields(parameter.only), c.mappingType) {
			p.Warn(key+parameter.name, "has no meaning for a field of type %s", c.mappingType)
			continue
		}
		c.parameters[parameter.name] = value
	}
	if format := c.mappingFormat(); format != "" {
		c.parameters["format"] = format
	}
	var more object
	if len(c.Other) > 0 && decodeEmbedded(c.Other, &more) != nil {
		p.Fault(key+"other_params", "must be an object")
	}
	maps.Copy(c.parameters, more)
}

func (c *column) mappingFormat() string {
	if c.Origin {
		return cmp.Or(c.DstFormat, c.Format)
	}
	return c.DstFormat
}
