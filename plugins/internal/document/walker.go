package document

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sluice/sluice/engine/record"
	"github.com/sluice/sluice/engine/record/jsonscan"
)

// What a walker remembers of keys is bounded, since keys can be data: ids, or a hostile file.
const (
	maxRemembered = 4096
	maxLead       = 256
)

// walker is the state of one Extract. It learns the order of keys, and keeps that for the next.
type walker struct {
	*Extractor
	shapes     []shape // by node
	remembered int
	objects    uint64 // counts the objects walked, to stamp their keys

	columns []*record.Column
	row     int
	data    []byte
	fault   *record.Reject
	arrays  int // how many arrays the walk is collecting through

	assembly
}

// shape is the keys that have been seen at one node.
type shape struct {
	first   member // stands before the first key
	members map[string]*member
}

// member is a key, what to do with its value, and what came after it last time.
type member struct {
	nextLead []byte // see jsonscan.Members.NextIf
	next     *member
	column   int // where the value simply goes to one column; otherwise -1
	seenIn   uint64
	key      string
	node     *node    // where the key leads; nil if nothing is wanted there
	within   []holder // objects that a dotted key passes through, and that are wanted whole
	unknown  bool
}

// holder is an object of which a dotted key spells one member.
type holder struct {
	node *node
	key  string
}

func (w *walker) reject(n *node, key string, cause record.Cause, message string) {
	if w.fault == nil {
		name := n.path.String()
		if len(n.path) == 0 {
			name = key
		} else if key != "" {
			name += "." + key
		}
		w.fault = &record.Reject{Column: name, Cause: cause, Message: message}
	}
}

func (w *walker) document(start int) (err error) {
	start = jsonscan.SkipSpace(w.data, start)
	if start == len(w.data) {
		return jsonscan.ErrIncomplete
	}
	var end int
	switch first := w.data[start]; {
	case first == '{' && w.root.isLeaf() && !w.opts.Closed:
		end, err = jsonscan.Skip(w.data, start)
	case first == '{':
		members := jsonscan.Object(w.data, start)
		end, err = w.object(w.root, &members)
	case first == '[' && len(w.root.items) > 0:
		items := jsonscan.Array(w.data, start)
		end, err = w.array(w.root, &items)
	default:
		end, err = jsonscan.Skip(w.data, start)
		if !w.root.isLeaf() || len(w.root.columns) == 0 {
			w.fault = new(NoObject())
		}
	}
	if err != nil {
		return err
	}
	w.putAll(w.root, start, end)
	return jsonscan.CheckEnd(w.data, end)
}

func (w *walker) object(n *node, members *jsonscan.Members) (end int, err error) {
	w.objects++
	stamp := w.objects
	last := &w.shapes[n.id].first
	for {
		m := last.next
		// The usual case: the key is the one that came next last time, and is simply a column.
		if m != nil && m.column >= 0 && m.seenIn != stamp {
			if start, end, ok := members.ValueIf(last.nextLead); ok {
				m.seenIn, last = stamp, m
				w.put(m.column, start, end)
				continue
			}
		}
		if !members.NextIf(last.nextLead) {
			from := members.End()
			if !members.Next() {
				return members.End(), members.Err()
			}
			m = w.member(n, members.Key())
			if lead := w.data[from:members.Start()]; len(lead) <= maxLead && m.seenIn != forgotten {
				last.next, last.nextLead = m, append(last.nextLead[:0], lead...)
			}
		}
		if m.seenIn == stamp && (m.node != nil || m.within != nil) {
			w.reject(n, m.key, RepeatedKey, "the key stands twice in one object, so one of its values would be lost")
		}
		m.seenIn, last = stamp, m
		if m.column < 0 {
			w.visit(n, m, members)
		} else if start, end := members.Value(); end > start {
			w.put(m.column, start, end)
		}
	}
}

// forgotten marks a new member that is not kept, so that nothing comes to point to it.
const forgotten = ^uint64(0)

func (w *walker) member(n *node, key []byte) *member {
	s := &w.shapes[n.id]
	if m := s.members[string(key)]; m != nil {
		return m
	}
	m := &member{key: string(key), column: -1}
	if m.node = n.keys[m.key]; m.node == nil {
		m.unknown = !w.opts.Flatten || !m.followDots(n)
	}
	if m.node != nil && m.node.isLeaf() && len(m.node.columns) == 1 && m.within == nil {
		m.column = m.node.columns[0]
	}
	if m.node == nil {
		if w.remembered >= maxRemembered || len(key) > maxLead {
			m.seenIn = forgotten
			return m
		}
		w.remembered++
	}
	if s.members == nil {
		s.members = map[string]*member{}
	}
	s.members[m.key] = m
	return m
}

// followDots takes a key such as "o.a" as two steps, and reports whether any path starts that way.
func (m *member) followDots(n *node) (known bool) {
	for rest, more := m.key, true; more; known = true {
		var key string
		key, rest, more = strings.Cut(rest, ".")
		if n = n.keys[key]; n == nil {
			return known
		}
		if more && len(n.columns) > 0 {
			m.within = append(m.within, holder{n, rest})
		}
	}
	m.node = n
	return true
}

// visit handles a member that is anything but one column's value.
func (w *walker) visit(n *node, m *member, members *jsonscan.Members) {
	if m.node != nil {
		members.Resume(w.descend(m.node, members.Here()))
	}
	start, end := members.Value()
	if end == start {
		return
	}
	if m.node != nil {
		w.putAll(m.node, start, end)
	}
	for _, h := range m.within {
		for _, column := range h.node.columns {
			w.pieces = append(w.pieces, piece{column: column, start: start, end: end, key: h.key, keyed: true, inArray: w.arrays > 0})
		}
	}
	// An index maps no field for a null or an empty array, as neither is a value to it.
	valueless := m.unknown && w.opts.Flatten && len(bytes.Trim(w.data[start:end], "[], \t\r\nnul")) == 0
	if m.unknown && n == w.root && w.opts.Closed && len(n.columns) == 0 && !valueless {
		w.reject(n, m.key, UnknownKey, "the document has a key that is not among the columns, and its value would be lost; list the columns that you want in the reader's `column`")
	}
}

// descend walks a value for the paths that go on from n.
func (w *walker) descend(n *node, value jsonscan.Value) (end int, err error) {
	first := value.Peek()
	if first == '[' && !n.isLeaf() {
		if len(n.keys) > 0 && !w.opts.Flatten {
			w.reject(n, "", UnexpectedArray, fmt.Sprintf("the value is an array, where a column's path expects an object; name an item, as in %s[0], or read the array whole", n.path))
		}
		items := value.Array()
		return w.array(n, &items)
	}
	// To an index, a lone value is an array of one.
	if only := n.items[0]; only != nil && w.opts.Flatten {
		if end, err = w.descend(only, value); err == nil {
			w.putAll(only, value.Start(), end)
		}
	}
	if first == '{' && len(n.keys) > 0 {
		members := value.Object()
		return w.object(n, &members)
	}
	return value.Skip()
}

func (w *walker) array(n *node, items *jsonscan.Items) (end int, err error) {
	for i := 0; items.Next(); i++ {
		if w.opts.Flatten && len(n.keys) > 0 {
			w.arrays++
			items.Resume(w.collect(n, items.Here()))
			w.arrays--
		}
		if item := n.items[i]; item != nil && items.Err() == nil {
			items.Resume(w.descend(item, items.Here()))
			if start, end := items.Value(); end > start {
				w.putAll(item, start, end)
			}
		}
	}
	return items.End(), items.Err()
}

// collect looks for n's keys in one item of an array.
func (w *walker) collect(n *node, value jsonscan.Value) (end int, err error) {
	switch value.Peek() {
	case '{':
		members := value.Object()
		return w.object(n, &members)
	case '[':
		items := value.Array()
		for items.Next() {
			items.Resume(w.collect(n, items.Here()))
		}
		return items.End(), items.Err()
	}
	return value.Skip()
}

func (w *walker) putAll(n *node, start, end int) {
	for _, column := range n.columns {
		w.put(column, start, end)
	}
}

func (w *walker) put(column, start, end int) {
	c := w.columns[column]
	if w.arrays > 0 || c.Nulls[w.row] != record.Absent {
		w.pieces = append(w.pieces, piece{column: column, start: start, end: end, inArray: w.arrays > 0})
		return
	}
	c.Spans[w.row] = record.Span{Start: uint32(start), End: uint32(end)}
	presence := record.Present
	if w.data[start] == 'n' {
		presence = record.Null
	}
	c.Nulls[w.row] = presence
}
