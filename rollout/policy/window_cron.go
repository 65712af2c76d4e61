package policy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// opening is a cron expression, read in wall-clock time.
type opening struct {
	spec *cron.SpecSchedule
	// week is 1 to 5 for "SAT#1", lastWeek for "SAT#L", or 0.
	week int
}

const (
	lastWeek = -1
	// starBit is how the cron library marks a field that is "*".
	starBit  = 1 << 63
	allHours = 1<<24 - 1
)

var weekdays = []string{"SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"}

func parseOpening(text string) (opening, error) {
	fields := strings.Fields(text)
	var o opening
	switch {
	// The library panics on a bare zone, so it must never see one.
	case strings.Contains(text, "TZ="):
		return o, errors.New("a zone does not go here, but in poolsync.io/timezone")
	case strings.HasPrefix(text, "@every"):
		return o, errors.New("@every names no time of day")
	case len(fields) == 1 && strings.HasPrefix(text, "@"):
	case len(fields) != 5:
		return o, fmt.Errorf("want 5 fields (minute, hour, day, month, weekday), not %d", len(fields))
	default:
		var err error
		if fields[4], o.week, err = parseWeekdays(fields[4]); err != nil {
			return o, err
		}
	}
	schedule, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return o, err
	}
	spec, ok := schedule.(*cron.SpecSchedule)
	if !ok {
		return o, errors.New("it names no time of day")
	}
	spec.Location, o.spec = time.UTC, spec
	if o.week != 0 && spec.Dom&starBit == 0 {
		return o, errors.New(`with "#" in the weekday, the day of the month must be "*"`)
	}
	// An empty field makes the library search five years by the minute, so rule that out first.
	if spec.Minute == 0 || spec.Hour == 0 || o.nextWall(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return o, errors.New("that time never comes")
	}
	return o, nil
}

// parseWeekdays rewrites what the library lacks: 7 for Sunday, ranges that wrap, and "#".
func parseWeekdays(field string) (rewritten string, week int, err error) {
	field, nth, numbered := strings.Cut(field, "#")
	switch {
	case !numbered:
	case strings.EqualFold(nth, "L"):
		week = lastWeek
	case len(nth) == 1 && nth >= "1" && nth <= "5":
		week = int(nth[0] - '0')
	default:
		return "", 0, fmt.Errorf(`after "#" comes 1 to 5, or L for the last, not %q`, nth)
	}
	parts := strings.Split(field, ",")
	for i, part := range parts {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, last := weekday(from), weekday(to)
		if first < 0 || last < 0 {
			continue // a star, a step or a mistake: the library's business
		}
		if last < first {
			last += 7
		}
		var days []string
		for day := first; day <= last; day++ {
			days = append(days, strconv.Itoa(day%7))
		}
		parts[i] = strings.Join(days, ",")
	}
	return strings.Join(parts, ","), week, nil
}

func weekday(name string) int {
	if len(name) == 1 && name >= "0" && name <= "7" {
		return int(name[0] - '0')
	}
	return slices.Index(weekdays, strings.ToUpper(name))
}

// nextWall gives the first match after wall, on a clock without summer time, or zero.
func (o opening) nextWall(wall time.Time) time.Time {
	// The fifth Saturday of February comes round in 28 years.
	for limit := wall.AddDate(30, 0, 0); wall.Before(limit); {
		if wall = o.spec.Next(wall); wall.IsZero() || o.inWeek(wall) {
			return wall
		}
		wall = wall.Truncate(24 * time.Hour).Add(24*time.Hour - time.Second)
	}
	return time.Time{}
}

func (o opening) inWeek(day time.Time) bool {
	if o.week == lastWeek {
		return day.AddDate(0, 0, 7).Month() != day.Month()
	}
	return o.week == 0 || (day.Day()+6)/7 == o.week
}

// next gives the first opening after t, or zero. The library skips a time that summer time leaves
// out and fires twice for one that it repeats, so it is asked only about stretches of one offset.
// A time that is left out opens when the clock jumps over it. A repeated one opens the first time
// only, unless the expression names every hour.
func (o opening) next(t time.Time, zone *time.Location) time.Time {
	for within := t; ; {
		start, end := within.In(zone).ZoneBounds()
		shift := offset(within, zone)
		wall := o.nextWall(t.UTC().Add(shift))
		if wall.IsZero() {
			return wall
		}
		at := wall.Add(-shift)
		if !end.IsZero() && !end.After(within) {
			// ZoneBounds ends a leap year a day early where a zone is given by a rule.
			end = within.Add(24 * time.Hour)
		}
		if !end.IsZero() && !at.Before(end) {
			if wall.Before(end.Add(offset(end, zone))) {
				return end.UTC()
			}
			t, within = end.Add(-time.Second), end
			continue
		}
		if !start.IsZero() && o.spec.Hour&allHours != allHours {
			if repeatEnds := start.Add(offset(start.Add(-time.Second), zone) - shift); at.Before(repeatEnds) {
				t = repeatEnds.Add(-time.Second)
				continue
			}
		}
		return at
	}
}

func offset(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}
