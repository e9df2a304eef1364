package delivery

import (
	"errors"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// nextRun returns a cron line's first moment after another. It counts on the zone's wall clock, so
// an hour that daylight saving repeats runs once, and one that it skips runs an hour later.
func nextRun(line string, zone *time.Location, after time.Time) (time.Time, error) {
	if strings.Contains(line, "=") {
		return time.Time{}, errors.New("a schedule runs in its dataset's time zone, and names no other")
	}
	schedule, err := cron.ParseStandard(line)
	if err != nil {
		return time.Time{}, err
	}
	if _, fixedGap := schedule.(cron.ConstantDelaySchedule); fixedGap {
		return schedule.Next(after).UTC(), nil
	}
	for wall := reading(after.In(zone), time.UTC); ; {
		if wall = schedule.Next(wall); wall.IsZero() {
			return wall, errors.New("no day has that date")
		}
		at := reading(wall, zone)
		if at = at.Add(max(0, wall.Sub(reading(at, time.UTC)))); at.After(after) {
			return at.UTC(), nil
		}
	}
}

// reading returns the moment at which a zone's clocks show what t's do.
func reading(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
}
