package cron

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Schedule is a cron expression in a time zone, or a fixed interval.
type Schedule struct {
	every time.Duration
	times Expression
	zone  *time.Location
}

// ParseSchedule reads five cron fields, a word such as "@hourly", or "@every 90s". The
// zone is timezone or a CRON_TZ= prefix, else UTC; never the machine's own.
func ParseSchedule(spec, timezone string) (*Schedule, error) {
	schedule, err := parse(strings.Fields(spec), timezone)
	if err != nil {
		return nil, fmt.Errorf("schedule %q: %w", spec, err)
	}
	return schedule, nil
}

func parse(fields []string, timezone string) (*Schedule, error) {
	fields, zone, err := splitZone(fields, timezone)
	if err != nil {
		return nil, err
	}
	if len(fields) > 0 && fields[0] == "@every" {
		// The library would turn a negative or tiny interval into one second.
		every, err := time.ParseDuration(strings.Join(fields[1:], " "))
		if err != nil || every < time.Second {
			return nil, errors.New(`@every needs a duration of at least a second, such as "@every 5m"`)
		}
		return &Schedule{every: every}, nil
	}
	times, err := Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	if times.DayOrWeekday() {
		return nil, errors.New(`with both a day and a weekday, cron runs on either and not only on both: make one of them *, or write "SAT#1"`)
	}
	return &Schedule{times: times, zone: zone}, nil
}

// splitZone takes the prefix off, since the library panics if nothing follows it.
func splitZone(fields []string, timezone string) ([]string, *time.Location, error) {
	for len(fields) > 0 {
		name, ok := strings.CutPrefix(strings.TrimPrefix(fields[0], "CRON_"), "TZ=")
		if !ok {
			break
		}
		if timezone != "" && name != timezone {
			return nil, nil, fmt.Errorf("two time zones, %q and %q: give one", name, timezone)
		}
		fields, timezone = fields[1:], name
	}
	zone, err := time.LoadLocation(timezone)
	if err != nil || zone == time.Local {
		return nil, nil, fmt.Errorf(`unknown time zone %q: use a name such as "Europe/Berlin"`, timezone)
	}
	return fields, zone, nil
}

// Next gives the first run later than after.
func (s *Schedule) Next(after time.Time) time.Time {
	if s.every > 0 {
		return after.Add(s.every)
	}
	return s.times.Next(after, s.zone)
}
