package eswriter

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/plugins/internal/search/bulk"
)

// keys are the values that steer each record.
type keys struct {
	id        []*ref
	separator string
	routing   []*ref
	// routingOptional says that a record with no routing value goes without.
	routingOptional bool
	version         *ref
	deletes         [][]condition
	collisions      collisions
	trusted         bool // the job promises that ids are unique
}

type condition struct {
	*ref
	anyOf []string
}

// bindKeys resolves every reference to a field.
func (w *writer) bindKeys() (err error) {
	k := &keys{trusted: w.UniqueKeys}
	w.keys = k
	// The first failure stands, and the calls after it do nothing.
	named := func(key string, as record.Kind, names ...string) (refs []*ref) {
		for _, name := range names {
			if err == nil && name != "" {
				var r *ref
				r, err = w.refer(key, name, as)
				refs = append(refs, r)
			}
		}
		return refs
	}
	withRole := func(role role, as record.Kind) (refs []*ref) {
		for _, f := range w.fields {
			if err == nil && f.role == role {
				var r *ref
				r, err = w.addRef("column", &ref{name: f.Name, field: f}, as)
				refs = append(refs, r)
			}
		}
		return refs
	}

	switch combined := slices.IndexFunc(w.Columns, func(c column) bool { return len(c.Combine) > 0 }); {
	case w.PrimaryKey != nil && len(w.PrimaryKey.Columns) > 0:
		k.id = named("primaryKeyInfo.column", record.String, w.PrimaryKey.Columns...)
		k.separator = *cmp.Or(w.PrimaryKey.Delimiter, &w.Delimiter)
	case w.IDField != "":
		k.id = named("idField", record.String, w.IDField)
	case combined >= 0:
		k.id = named(fmt.Sprintf("column[%d].combineFields", combined), record.String, w.Columns[combined].Combine...)
		k.separator = w.Columns[combined].Separator
	default:
		k.id = withRole(asID, record.String)
	}

	k.routing = named("routingField", record.String, w.RouteField)
	for _, c := range w.Partition {
		k.routing = append(k.routing, named("esPartitionColumn", record.String, c.Name)...)
	}
	if len(k.routing) == 0 {
		k.routing, k.routingOptional = withRole(asRouting, record.String), true
	}
	if versions := append(named("versionField", record.Int64, w.VersionFrom), withRole(asVersion, record.Int64)...); len(versions) > 0 {
		k.version = versions[0]
	}
	for _, rule := range w.deleteRules {
		var all []condition
		for name, values := range rule {
			all = append(all, condition{cmp.Or(named("deleteBy", record.String, name)...), values})
		}
		k.deletes = append(k.deletes, all)
	}
	for i, part := range w.name.parts {
		w.name.parts[i].ref = cmp.Or(named("index", part.kind(), part.field)...)
	}
	if err != nil {
		return err
	}
	return w.checkKeys()
}

func (w *writer) checkKeys() error {
	for _, f := range w.fields {
		used := slices.ContainsFunc(w.refs, func(r *ref) bool { return r.field == f })
		if w.document != nil && f.role == stored && !used && w.filter.keeps(f.path, false) {
			return w.fault(f, "it would be lost, as %q is the whole document; drop it from the reader, or exclude it", w.document.Name)
		}
	}
	if w.keys.version != nil && w.action != bulk.Index && w.action != bulk.Delete {
		return w.params.Fault("actionType", "the server takes a version only with index and delete")
	}
	if len(w.keys.id) > 1 && w.keys.separator == "" {
		w.env.Log.Warn("nothing separates the parts of the id, so 1 and 23 give the same id as 12 and 3; " +
			"this run notices that, but not across runs: set fieldDelimiter in primaryKeyInfo")
	}
	return nil
}

// appendID joins the parts of a row's id, or rejects the row.
func (k *keys) appendID(dst []byte, b *record.Batch, values []*record.Column, row int) ([]byte, error) {
	for i, r := range k.id {
		c := values[r.slot]
		if c.Nulls[row] != record.Present {
			b.Reject(row, record.Reject{Column: r.name, Cause: badKey, Message: "the id needs this value, but it is null or missing"})
			return dst, nil
		}
		if i > 0 {
			dst = append(dst, k.separator...)
		}
		dst = append(dst, c.Text(row)...)
	}
	if len(bytes.TrimSpace(dst)) == 0 || len(dst) > bulk.LongestID {
		b.Reject(row, record.Reject{Column: k.id[0].name, Cause: badKey, Value: string(dst),
			Message: fmt.Sprintf("an id cannot be blank, or longer than %d bytes", bulk.LongestID)})
		return dst, nil
	}
	if len(k.id) == 1 || k.trusted {
		return dst, nil
	}
	collides, err := k.collides(dst, values, row)
	if collides {
		b.Reject(row, record.Reject{Column: k.id[0].name, Cause: keyCollision, Value: string(dst),
			Message: "another record with a different key has the same id; join the key's parts with a delimiter that they do not hold"})
	}
	return dst, err
}

// collisions remembers how the ids that could be split in another way were joined.
type collisions struct {
	mu sync.Mutex
	// cuts holds, by a hash of the id, one of where its parts meet.
	cuts map[uint64]uint64
	// shapes is the same by class of id. It outlives cuts: while a class has one shape, its ids cannot collide.
	shapes map[int]uint64
	mixed  map[int]bool
}

// trackedIDs bounds the memory of collisions, to about 40 MB.
const trackedIDs = 1 << 20

func (k *keys) collides(id []byte, values []*record.Column, row int) (bool, error) {
	// With a one-byte separator, what sets ids apart is how many of it each part holds; otherwise their lengths.
	var shape uint64
	class, doubtful := 0, k.separator == ""
	for _, r := range k.id {
		part := values[r.slot].Text(row)
		doubtful = doubtful || bytes.ContainsAny(part, k.separator)
		size := len(part)
		if len(k.separator) == 1 {
			size = bytes.Count(part, []byte{k.separator[0]})
		}
		class, shape = class+size, shape*(bulk.LongestID+1)+uint64(size)
	}
	if !doubtful {
		return false, nil
	}
	c := &k.collisions
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cuts == nil {
		c.cuts, c.shapes, c.mixed = map[uint64]uint64{}, map[int]uint64{}, map[int]bool{}
	}
	if first, seen := c.shapes[class]; !seen {
		c.shapes[class] = shape
	} else if first != shape {
		c.mixed[class] = true
	}
	hash := xxh3.Hash(id)
	if earlier, seen := c.cuts[hash]; seen {
		return earlier != shape, nil
	}
	if len(c.cuts) < trackedIDs {
		c.cuts[hash] = shape
	} else if c.mixed[class] {
		return false, engine.Refused(fmt.Errorf("cannot rule out that different keys give the same id among more than %d records; "+
			"join the key's parts with a delimiter that they do not hold, or promise it with uniqueKeys: true", trackedIDs))
	}
	return false, nil
}

// appendRouting joins the parts of a row's routing, or rejects the row.
func (k *keys) appendRouting(dst []byte, b *record.Batch, values []*record.Column, row int) []byte {
	for _, r := range k.routing {
		if c := values[r.slot]; c.Nulls[row] == record.Present {
			dst = append(dst, c.Text(row)...)
		} else if !k.routingOptional {
			b.Reject(row, record.Reject{Column: r.name, Cause: badKey, Message: "the routing needs this value, but it is null or missing"})
		}
	}
	return dst
}

func (k *keys) versionOf(b *record.Batch, values []*record.Column, row int) int64 {
	c := values[k.version.slot]
	if c.Nulls[row] != record.Present || c.Ints[row] < 0 {
		b.Reject(row, record.Reject{Column: k.version.name, Cause: badKey, Message: "a version cannot be null, missing or negative"})
	}
	return c.Ints[row]
}

func (k *keys) isDelete(values []*record.Column, row int) bool {
	fails := func(c condition) bool {
		v := values[c.slot]
		return v.Nulls[row] != record.Present || !slices.ContainsFunc(c.anyOf, func(text string) bool { return text == string(v.Text(row)) })
	}
	return slices.ContainsFunc(k.deletes, func(all []condition) bool { return !slices.ContainsFunc(all, fails) })
}

// readsOneIndex reports whether all records come from a single index, whose ids are then unique.
func readsOneIndex(plan *engine.Plan) bool { return len(plan.Sources) == 1 && readsIndices(plan) }

func readsIndices(plan *engine.Plan) bool {
	return len(plan.Sources) > 0 && (strings.HasPrefix(plan.Sources[0], "http://") || strings.HasPrefix(plan.Sources[0], "https://"))
}
