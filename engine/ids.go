package engine

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
)

func randomID(length int) string { return strings.ToLower(rand.Text()[:length]) }

// newRunID sorts by time, to the millisecond, so that the files of later runs sort later.
func newRunID() string {
	return strings.Replace(time.Now().UTC().Format("20060102t150405.000"), ".", "", 1) + randomID(5)
}

func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(part), part) // a hash takes any write
	}
	return hex.EncodeToString(hash.Sum(nil)[:10])
}
