// Package schedule says when the next sync is due.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/robfig/cron/v3"
)

// The cron library keeps a field as a set of bits, and marks "*" with the top one.
const (
	starBit  = 1 << 63
	allHours = 1<<24 - 1
)

// Schedule is a cron expression in a time zone, or a fixed interval.
type Schedule struct {
	every time.Duration
	spec  *cron.SpecSchedule
	zone  *time.Location
}

// Parse reads five cron fields, a word such as "@hourly", or "@every 90s". The
// zone is timezone or a CRON_TZ= prefix, else UTC; never the machine's own.
func Parse(spec, timezone string) (*Schedule, error) {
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
	spec, err := parseCron(fields)
	if err != nil {
		return nil, err
	}
	return &Schedule{spec: spec, zone: zone}, nil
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

func parseCron(fields []string) (*cron.SpecSchedule, error) {
	if len(fields) != 5 && (len(fields) != 1 || !strings.HasPrefix(fields[0], "@")) {
		return nil, fmt.Errorf(`want 5 fields (minute, hour, day, month, weekday) or "@every 5m", not %d`, len(fields))
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, fmt.Errorf(`%w (Sunday is 0 or SUN, a range cannot wrap, so write 22-2 as "22-23,0-2", and there is no L or #)`, err)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("not a cron expression")
	}
	if spec.Dom&starBit == 0 && spec.Dow&starBit == 0 {
		return nil, errors.New("with both a day and a weekday, cron runs on either and not only on both: make one of them *")
	}
	// Every real date comes within the five years that the library searches from here.
	if spec.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("that time never comes")
	}
	return spec, nil
}

// Next gives the first run later than after, and never the zero time.
//
// A run that the start of summer time skips happens as the clocks jump. A run in
// the hour that its end repeats happens once, unless the schedule names every hour.
func (s *Schedule) Next(after time.Time) time.Time {
	if s.spec == nil {
		return after.Add(s.every)
	}
	// The library gets changes of offset wrong, so it is only shown fixed ones.
	for {
		period := periodAt(after.Add(time.Nanosecond).In(s.zone))
		run := s.spec.Next(after.In(time.FixedZone("", int(period.offset/time.Second))))
		switch {
		case run.IsZero():
			after = period.end.Add(-time.Nanosecond)
		case run.Before(period.repeatsUntil) && s.spec.Hour&allHours != allHours:
			after = run
		case run.Before(period.end):
			return run.In(s.zone)
		case run.Before(period.end.Add(period.skipped)):
			return period.end
		default:
			after = period.end.Add(-time.Nanosecond)
		}
	}
}

// period is a stretch of time with one offset from UTC.
type period struct {
	offset time.Duration
	// Until repeatsUntil, clocks show times that they showed before the period.
	repeatsUntil time.Time
	end          time.Time
	// skipped is how far clocks jump forward at the end.
	skipped time.Duration
}

func periodAt(t time.Time) period {
	start, end := t.ZoneBounds()
	// A zone may never change again; and on the last day of a leap year,
	// ZoneBounds can give an end that has passed.
	if !end.After(t) {
		end = t.Add(24 * time.Hour)
	}
	offset := offsetAt(t)
	return period{
		offset:       offset,
		repeatsUntil: start.Add(offsetAt(start.Add(-time.Second)) - offset),
		end:          end,
		skipped:      offsetAt(end) - offset,
	}
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}
