package parquet

import (
	"fmt"
	"sync"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"

	"github.com/sluice/sluice/engine/record"
)

const (
	firstGregorianDay = -141427     // 1582-10-15
	year1900          = -2208988800 // in seconds
)

// calendar says which of a file's values Java's old date classes wrote. Those count in the Julian
// calendar before 1582, and give every zone its present offset before 1900.
type calendar struct {
	oldDates bool // and INT64 timestamps
	oldINT96 bool
	zone     func() *time.Location // the writer's
}

// calendar goes by the notes that Spark and Hive leave. Where they name no zone, it is the job's.
func (f *footer) calendar(jobZone *record.Zone) calendar {
	has := func(key string) bool { _, ok := f.key(key); return ok }
	var c calendar
	zoneKey := "org.apache.spark.timeZone"
	version, versioned := f.key(sparkVersionKey)
	switch {
	case versioned || has("org.apache.spark.sql.parquet.row.metadata"):
		c.oldDates = version < "3.0" || has("org.apache.spark.legacyDateTime")
		c.oldINT96 = version < "3.1" || has("org.apache.spark.legacyINT96")
	case f.meta.FileMetaData.Schema[0].Name == "hive_schema":
		// Hive 3.1 went over to the new classes, and began to note its zone, before it noted its calendar.
		zoneKey = "writer.time.zone"
		proleptic, noted := f.key(hiveProlepticKey)
		c.oldDates, c.oldINT96 = proleptic == "false" || !noted && !has(zoneKey), true
	}
	c.zone = sync.OnceValue(func() *time.Location {
		if name, ok := f.key(zoneKey); ok {
			if zone, err := record.LoadZone(name); err == nil {
				return zone
			}
		}
		return jobZone.Location()
	})
	return c
}

// rebase gives old values the dates and clock times that their writer meant.
func (cal *calendar) rebase(c *record.Column, leaf *inputLeaf) (flaws []flaw) {
	old := cal.oldDates && c.Type.Kind != record.Timestamp
	if leaf.physical == pq.Types.Int96 {
		old = cal.oldINT96
	}
	if !old {
		return nil
	}
	for i, value := range c.Ints {
		var missing string
		switch {
		case c.Type.Kind == record.Date:
			c.Ints[i], missing = fromJulian(value)
		case value >= year1900:
		case c.Type.Kind == record.Timestamp:
			c.Ints[i], missing = rebaseTime(value, time.UTC)
		default:
			c.Ints[i], missing = rebaseTime(value, cal.zone())
		}
		if missing != "" {
			flaws = append(flaws, flaw{i, record.NotADate, "the file uses the Julian calendar, and the Gregorian has no such leap day", missing})
		}
	}
	return flaws
}

func rebaseTime(seconds int64, zone *time.Location) (rebased int64, missing string) {
	_, winter := time.Date(2100, time.January, 1, 0, 0, 0, 0, zone).Zone()
	_, summer := time.Date(2100, time.July, 1, 0, 0, 0, 0, zone).Zone()
	wall := seconds + int64(min(winter, summer))
	clock := (wall%secondsPerDay + secondsPerDay) % secondsPerDay
	day, missing := fromJulian((wall - clock) / secondsPerDay)
	return time.Date(1970, time.January, 1+int(day), 0, 0, int(clock), 0, zone).Unix(), missing
}

// fromJulian returns the Gregorian day with the same year, month and day as this one had in its
// own time. If there is none, it returns that date as text.
func fromJulian(day int64) (rebased int64, missing string) {
	if day >= firstGregorianDay {
		return day, ""
	}
	// Julian years repeat every four, so find the same date in the cycle that began on 1 March 1904,
	// where the two calendars have the same months. Julian 1 March of year 0 was day -719470.
	const cycle = 4*365 + 1
	inCycle := ((day+719470)%cycle + cycle) % cycle
	cycles := (day + 719470 - inCycle) / cycle
	year, month, dayOfMonth := time.Date(1904, time.March, 1+int(inCycle), 0, 0, 0, 0, time.UTC).Date()
	year += 4*int(cycles) - 1904
	date := time.Date(year, month, dayOfMonth, 0, 0, 0, 0, time.UTC)
	if date.Day() != dayOfMonth {
		missing = fmt.Sprintf("%04d-02-29", year)
	}
	return date.Unix() / secondsPerDay, missing
}
