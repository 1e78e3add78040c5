package jsonscan

// cursor is the place within an object or array.
type cursor struct {
	data  []byte
	start int // of the current value; 0 before the first
	at    int // after the current value, or equal to start until that is walked
	depth int
	done  bool
	err   error
}

func (c *cursor) open(data []byte, at, depth int, bracket byte, wanted string) {
	at = SkipSpace(data, at)
	c.data, c.at, c.depth = data, at+1, depth
	if peek(data, at) != bracket {
		c.fail(unexpected(data, at, wanted))
	} else if depth > MaxDepth {
		c.fail(tooDeep(at))
	}
}

func (c *cursor) fail(err error) bool {
	c.at, c.done, c.err = c.start, true, err
	return false
}

// advance passes the current value and its comma, and gives the position of
// whatever comes next.
func (c *cursor) advance(closer byte, wanted string) (at int, more bool) {
	if c.Value(); c.done {
		return 0, false
	}
	at = SkipSpace(c.data, c.at)
	switch next := peek(c.data, at); {
	case next == closer:
		c.at, c.done = at+1, true
		return 0, false
	case c.start == 0:
		return at, true
	case next == ',':
		return SkipSpace(c.data, at+1), true
	}
	return 0, c.fail(unexpected(c.data, at, wanted))
}

// Value validates the current value and gives its place. If it is not valid,
// the place is empty, and the walk ends with an error.
func (c *cursor) Value() (start, end int) {
	if c.at == c.start && !c.done {
		c.Resume(skip(c.data, c.at, c.depth))
	}
	return c.start, c.at
}

// Bytes is the text at Value's place.
func (c *cursor) Bytes() []byte {
	start, end := c.Value()
	return c.data[start:end]
}

// Start is where the current value begins.
func (c *cursor) Start() int { return c.start }

// Peek gives the first byte of the current value without walking it.
func (c *cursor) Peek() byte { return peek(c.data, c.start) }

// Object descends into the current value. Pass the result of the inner walk's
// Finish to Resume, or the value is walked a second time:
//
//	inner := outer.Object()
//	for inner.Next() { ... }
//	outer.Resume(inner.Finish())
func (c *cursor) Object() Members { return c.Here().Object() }

// Array descends into the current value, as Object does.
func (c *cursor) Array() Items { return c.Here().Array() }

// Here is the current value, for code that takes members and items alike.
func (c *cursor) Here() Value { return Value{c.data, c.start, c.depth} }

// Resume goes on after a current value that the caller has walked.
func (c *cursor) Resume(end int, err error) {
	if c.at = end; err != nil {
		c.fail(err)
	}
}

// Err is what ended the walk early. Check it once Next is false.
func (c *cursor) Err() error { return c.err }

// End is how far the walk has come: after the closing bracket, once Next is false.
func (c *cursor) End() int { return c.at }

// Value is a value that has not been walked yet.
type Value struct {
	data         []byte
	start, depth int
}

// Start is where the value begins.
func (v Value) Start() int { return v.start }

// Peek gives the value's first byte, or 0 if the data ends before it.
func (v Value) Peek() byte { return peek(v.data, v.start) }

// Skip validates the value and gives its end.
func (v Value) Skip() (end int, err error) { return skip(v.data, v.start, v.depth) }

// Object starts on the value's members.
func (v Value) Object() (m Members) {
	m.open(v.data, v.start, v.depth+1, '{', "an object")
	return m
}

// Array starts on the value's items.
func (v Value) Array() (it Items) {
	it.open(v.data, v.start, v.depth+1, '[', "an array")
	return it
}

// Members walks the members of an object in order.
type Members struct {
	cursor
	keyStart, keyEnd int
	escapedKey       []byte
}

// Object starts on the object at data[at], after any space.
func Object(data []byte, at int) Members { return Value{data: data, start: at}.Object() }

// Next moves to the next member, validating whatever it passes.
func (m *Members) Next() bool {
	at, more := m.advance('}', wantObjectEnd)
	if !more {
		return false
	}
	data := m.data
	if peek(data, at) != '"' {
		return m.fail(unexpected(data, at, wantKey))
	}
	end, escaped, err := skipString(data, at+1)
	if err != nil {
		return m.fail(err)
	}
	m.keyStart, m.keyEnd, m.escapedKey = at+1, end-1, m.escapedKey[:0]
	if escaped {
		if m.escapedKey, err = Unquote(m.escapedKey, data[at:end]); err != nil {
			return m.fail(&SyntaxError{at, err.Error()})
		}
	}
	if at = SkipSpace(data, end); peek(data, at) != ':' {
		return m.fail(unexpected(data, at, wantColon))
	}
	m.start = SkipSpace(data, at+1)
	m.at = m.start
	return true
}

// NextIf is a quicker Next for documents that look alike. lead is the text that stood between two
// values of an object walked before: from the end of one to the Start of the next, or from after
// the brace if this is the first member. If the same text follows here, NextIf moves past it,
// but Key is not set. If not, nothing changes. The current value must have
// been walked.
func (m *Members) NextIf(lead []byte) bool {
	at := m.at + len(lead)
	if m.done || at >= len(m.data) || len(lead) == 0 || string(m.data[m.at:at]) != string(lead) {
		return false
	}
	m.start = SkipSpace(m.data, at)
	m.at = m.start
	return true
}

// ValueIf is NextIf and Value in one call. If it is not ok, either nothing changed or the walk has failed.
func (m *Members) ValueIf(lead []byte) (start, end int, ok bool) {
	data := m.data
	start = m.at + len(lead)
	if m.done || start >= len(data) || len(lead) == 0 || string(data[m.at:start]) != string(lead) {
		return 0, 0, false
	}
	var err error
	switch c := data[start]; {
	case c == '"':
		end, _, err = skipString(data, start+1)
	case c-'0' <= 9:
		end, err = skipNumber(data, start)
	default:
		start = SkipSpace(data, start)
		end, err = skip(data, start, m.depth)
	}
	if m.start, m.at = start, end; err != nil {
		return 0, 0, m.fail(err)
	}
	return start, end, true
}

// Key is the current key, unescaped. It is good until the next call of Next.
func (m *Members) Key() []byte {
	if len(m.escapedKey) > 0 {
		return m.escapedKey
	}
	return m.data[m.keyStart:m.keyEnd]
}

// Finish validates the rest of the object, and gives End and Err.
func (m *Members) Finish() (end int, err error) {
	for !m.done {
		m.Next()
	}
	return m.at, m.err
}

// Items walks the items of an array in order.
type Items struct{ cursor }

// Array starts on the array at data[at], after any space.
func Array(data []byte, at int) Items { return Value{data: data, start: at}.Array() }

// Next moves to the next item, validating whatever it passes.
func (it *Items) Next() bool {
	at, more := it.advance(']', wantArrayEnd)
	if more {
		it.start, it.at = at, at
	}
	return more
}

// Finish validates the rest of the array, and gives End and Err.
func (it *Items) Finish() (end int, err error) {
	for !it.done {
		it.Next()
	}
	return it.at, it.err
}
