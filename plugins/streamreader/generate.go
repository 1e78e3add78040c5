package streamreader

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/record"
)

// generator makes one column. A value depends on its row and column alone, so a retry repeats it.
type generator struct {
	input engine.Input
	width int64
	fill  func(b *record.Batch, firstRow int64) *record.Column
}

// maker builds the generator of one column.
type maker struct {
	input    engine.Input // of the column as text
	seed     uint64
	records  int64
	defaults record.Defaults
}

var textType = record.Type{Kind: record.String}

// generator also returns the key that an error is about.
func (c column) generator(seed uint64, records int64, env *engine.Env) (g generator, key string, err error) {
	as, err := record.ReadType(c.Type, textType)
	if err != nil {
		return g, "type", err
	}
	m := maker{engine.Input{Name: c.Name, Type: textType, As: as, Options: record.Options{Format: c.DateFormat}}, seed, records, env.Defaults}
	switch {
	case c.Value != nil && (strings.TrimSpace(*c.Value) != "" || c.Random+c.Incr == ""): // a constant wins, as in DataX
		_, err = m.parse(*c.Value, as)
		fill := func(b *record.Batch, _ int64) *record.Column { return b.Constant(c.Value) }
		return generator{m.input, int64(len(*c.Value)), fill}, "value", err
	case c.Random != "" && c.Incr != "":
		return g, "incr", errors.New("a column has random or incr, not both")
	case c.Random != "":
		g, err = m.random(arguments(c.Random), env.MaxRecordSize)
		return g, "random", err
	case c.Incr != "":
		g, err = m.counter(arguments(c.Incr))
		return g, "incr", err
	}
	return g, "value", errors.New("a column needs one of value, random and incr")
}

func arguments(s string) []string {
	parts := strings.Split(strings.ReplaceAll(s, "，", ","), ",")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	return parts
}

// parse reads one value as the engine would.
func (m maker) parse(text string, as record.Type) (*record.Column, error) {
	converter, err := record.NewConverter(m.input.Name, textType, as, m.input.Options, m.defaults)
	if err != nil {
		return nil, err
	}
	b := &record.Batch{Origins: make([]record.Origin, 1)}
	value := converter.Convert(b, b.Constant(&text))
	if len(b.Rejects) > 0 {
		return nil, fmt.Errorf("%q: %s", text, b.Rejects[0].Message)
	}
	return value, nil
}

// integers reads values that are held as integers, such as times and unscaled decimals.
func (m maker) integers(texts []string, as record.Type) ([]int64, error) {
	var values []int64
	for _, text := range texts {
		value, err := m.parse(text, as)
		switch {
		case err != nil:
			return nil, err
		case value.Nulls[0] != record.Present:
			return nil, errors.New("one of its parts is blank")
		case as.Kind == record.Decimal:
			values = append(values, int64(value.Decimals[0].Lo))
		default:
			values = append(values, value.Ints[0])
		}
	}
	return values, nil
}

// native returns the type in which numbers or times are made, given a value as the job wrote it.
func (m maker) native(example string) record.Type {
	as := m.input.As
	if as.Loose && as.Kind == record.Timestamp {
		b := &record.Batch{Origins: make([]record.Origin, 1)}
		if record.DateOnly(b.Constant(&example), m.input.Options, m.defaults) {
			return record.Type{Kind: record.Date}
		}
	}
	return record.Type{Kind: as.Kind}
}

// typed makes a generator of a type held in integers.
func (m maker) typed(t record.Type, value func(row int64) int64) generator {
	input := engine.Input{Name: m.input.Name, Type: t}
	if t.Kind == record.Decimal {
		input.As = m.input.As
	}
	return generator{input, 8, func(b *record.Batch, firstRow int64) *record.Column {
		c := b.NewColumn(t, b.Len())
		for i := range c.Len() {
			if v := value(firstRow + int64(i)); t.Kind == record.Decimal {
				c.Decimals[i] = record.Int128{Lo: uint64(v), Hi: v >> 63}
			} else {
				c.Ints[i] = v
			}
		}
		clear(c.Nanos)
		return c
	}}
}

// dice returns a row's own stream of random numbers.
func (m maker) dice(row int64) (dice rand.PCG) {
	const spread = 0x9e3779b97f4a7c15 // odd, so that neighbouring rows get distant seeds
	dice.Seed((m.seed+1)*spread, uint64(row+1)*spread)
	return dice
}

func between(dice *rand.PCG, least, most int64) int64 {
	span := uint64(most-least) + 1
	if span == 0 { // every int64
		return int64(dice.Uint64())
	}
	offset, _ := bits.Mul64(dice.Uint64(), span)
	return least + int64(offset)
}

var errBounds = errors.New(`expected "min,max", with min no greater than max`)

func (m maker) random(args []string, maxRecordSize int) (generator, error) {
	as := m.input.As
	fractional := as.Kind.IsNumeric() && !as.Kind.IsInteger()
	if len(args) != 2 && (len(args) != 3 || !fractional) {
		return generator{}, errBounds
	}
	t := record.Type{Kind: record.Int64}
	switch {
	case fractional && (len(args) == 3 || as.Kind == record.Decimal):
		t = record.Type{Kind: record.Decimal, Precision: 18, Scale: min(as.Scale, 6)}
		if len(args) == 3 {
			var err error
			if t.Scale, err = strconv.Atoi(args[2]); err != nil || t.Scale < 0 || t.Scale > t.Precision {
				return generator{}, errors.New("the number of places must be from 0 to 18")
			}
		}
	case fractional:
		return m.randomFloats(args)
	case as.Kind.IsInteger() || as.Kind.IsTemporal():
		t = m.native(args[0])
	case as.Kind != record.Bool && as.Kind != record.String && as.Kind != record.Bytes:
		return generator{}, fmt.Errorf("there are no random values of type %s", as)
	}
	bounds, err := m.integers(args[:2], t)
	if err != nil {
		return generator{}, err
	}
	least, most := bounds[0], bounds[1]
	switch {
	case as.Kind == record.Bool:
		return m.randomBools(least, most)
	case least > most:
		return generator{}, errBounds
	case as.Kind == record.String || as.Kind == record.Bytes:
		if least < 0 || most > int64(maxRecordSize) {
			return generator{}, fmt.Errorf("lengths must be from 0 to %d, the size of the largest record", maxRecordSize)
		}
		return m.randomText(least, most), nil
	}
	return m.typed(t, func(row int64) int64 {
		dice := m.dice(row)
		return between(&dice, least, most)
	}), nil
}

func (m maker) randomBools(falses, trues int64) (generator, error) {
	if falses < 0 || trues < 0 || falses+trues < 0 {
		return generator{}, errors.New(`expected the odds of false to true, such as "1,3"`)
	}
	if falses == trues {
		falses, trues = 1, 1
	}
	return m.typed(m.input.As, func(row int64) int64 {
		if dice := m.dice(row); between(&dice, 1, falses+trues) > falses {
			return 1
		}
		return 0
	}), nil
}

func (m maker) randomFloats(args []string) (generator, error) {
	least, leastErr := strconv.ParseFloat(args[0], 64)
	most, mostErr := strconv.ParseFloat(args[1], 64)
	if span := most - least; leastErr != nil || mostErr != nil || span < 0 || math.IsNaN(span) || math.IsInf(span, 0) {
		return generator{}, errBounds
	}
	t := record.Type{Kind: record.Float64}
	if m.input.As.Kind == record.Float32 {
		t.Kind = record.Float32
	}
	return generator{engine.Input{Name: m.input.Name, Type: t}, 8, func(b *record.Batch, firstRow int64) *record.Column {
		c := b.NewColumn(t, b.Len())
		for i := range c.Floats {
			dice := m.dice(firstRow + int64(i))
			c.Floats[i] = least + (most-least)*(float64(dice.Uint64()>>11)/(1<<53))
			if t.Kind == record.Float32 {
				c.Floats[i] = float64(float32(c.Floats[i]))
			}
		}
		return c
	}}, nil
}

func (m maker) randomText(shortest, longest int64) generator {
	const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	const lettersPerDraw = 8
	input := m.input
	input.Type = record.Type{Kind: input.As.Kind}
	return generator{input, longest, func(b *record.Batch, firstRow int64) *record.Column {
		c := b.NewColumn(input.Type, b.Len())
		for i := range c.Spans {
			dice, start := m.dice(firstRow+int64(i)), len(c.Data)
			var letter, draw uint64
			for n := range between(&dice, shortest, longest) {
				if n%lettersPerDraw == 0 {
					draw = dice.Uint64()
				}
				letter, draw = bits.Mul64(draw, uint64(len(alphabet)))
				c.Data = append(c.Data, alphabet[letter])
			}
			c.EndText(i, start)
		}
		return c
	}}
}

func (m maker) counter(args []string) (generator, error) {
	as := m.input.As
	if !as.Kind.IsInteger() && !as.Kind.IsTemporal() {
		return generator{}, errors.New("only a column of whole numbers or dates can count")
	}
	args = append(args, []string{"1", "d"}[min(len(args)-1, 2):]...)
	t := m.native(args[0])
	start, err := m.integers(args[:1], t)
	if err != nil {
		return generator{}, err
	}
	step, err := strconv.ParseInt(args[1], 10, 32)
	if err != nil || len(args) > 3 {
		return generator{}, errors.New(`expected "start,step", with a whole number for the step`)
	}
	if t.Kind.IsTemporal() {
		return m.calendar(t, start[0], step, args[2])
	}
	last := big.NewInt(m.records - 1)
	last.Mul(last, big.NewInt(step)).Add(last, big.NewInt(start[0]))
	if _, err := m.parse(last.String(), t); err != nil {
		return generator{}, fmt.Errorf("the last record would be %w", err)
	}
	return m.typed(t, func(row int64) int64 { return start[0] + row*step }), nil
}

const day = 24 * 60 * 60

var units = map[string]struct{ months, seconds int64 }{
	"y": {12, 0}, "M": {1, 0}, "w": {0, 7 * day}, "d": {0, day}, "h": {0, 3600}, "m": {0, 60}, "s": {0, 1},
	"year": {12, 0}, "month": {1, 0}, "week": {0, 7 * day}, "day": {0, day}, "hour": {0, 3600}, "minute": {0, 60}, "second": {0, 1},
}

func (m maker) calendar(t record.Type, start, step int64, unitName string) (generator, error) {
	unit, ok := units[unitName]
	if !ok {
		return generator{}, fmt.Errorf("the unit %q is not one of y, M, w, d, h, m and s", unitName)
	}
	divisor := int64(1)
	if t.Kind == record.Date {
		start, divisor = start*day, day
		if unit.seconds%day != 0 {
			t.Kind, divisor = record.Timestamp, 1
		}
	}
	first := time.Unix(start, 0).UTC()
	if t.Kind == record.Instant {
		first = first.In(m.defaults.Zone.Location())
	}
	years := float64(m.records-1) * float64(step) * (float64(unit.months)/12 + float64(unit.seconds)/day/365.2425)
	if last := float64(first.Year()) + years; last < 1 || last > 9999 {
		return generator{}, errors.New("the last record would fall outside the years 1 to 9999")
	}
	return m.typed(t, func(row int64) int64 {
		if unit.months == 0 {
			return (start + row*step*unit.seconds) / divisor
		}
		moved := first.AddDate(0, int(row*step*unit.months), 0)
		if moved.Day() != first.Day() { // past the end of a shorter month
			moved = moved.AddDate(0, 0, -moved.Day())
		}
		return moved.Unix() / divisor
	}), nil
}
