package bulk

import (
	"encoding/base64"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/engine"
)

// AppendDerivedID gives a record with no key an id that is the same whenever it is read from the
// same place. Neighbours share a prefix, which servers index fastest. Users' indices hold these ids,
// so the recipe must not change.
func AppendDerivedID(dst []byte, source uint64, held *engine.Held) []byte {
	place := uint64(held.Offset)
	if len(held.ID) > 0 {
		place = xxh3.Hash(held.ID) // a hit's position means nothing
	}
	var id [24]byte
	binary.BigEndian.PutUint64(id[0:], source)
	binary.BigEndian.PutUint64(id[8:], place)
	binary.BigEndian.PutUint64(id[16:], xxh3.Hash(held.Record))
	return base64.RawURLEncoding.AppendEncode(dst, id[:])
}
