package systemd

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// numbers is one place of a date or time: *, or a list of values, ranges and steps.
	numbers = `(\*|\d+(\.\d+)?(\.\.\d+(\.\d+)?)?(/\d+(\.\d+)?)?(,\d+(\.\d+)?(\.\.\d+(\.\d+)?)?(/\d+(\.\d+)?)?)*)`
	weekday = `(mon|tue|wed|thu|fri|sat|sun|monday|tuesday|wednesday|thursday|friday|saturday|sunday)`
)

var (
	calendarWords = strings.Fields("minutely hourly daily weekly monthly quarterly yearly annually anually semiannually semi-annually biannually bi-annually")
	weekdays      = regexp.MustCompile(`(?i)^` + weekday + `((,|\.\.|-)` + weekday + `)*,?$`)
	date          = regexp.MustCompile(`^(` + numbers + `-)?` + numbers + `[-~]` + numbers + `$`)
	timeOfDay     = regexp.MustCompile(`^` + numbers + `:` + numbers + `(:` + numbers + `)?$`)
	timeZone      = regexp.MustCompile(`^[A-Z][\w/+-]+$`)
	epochTime     = regexp.MustCompile(`^@\d+$`)
)

// mendCalendar gives "" for an OnCalendar that has the form of one: weekdays, a date, a time and a zone, each if wanted.
func mendCalendar(value string) string {
	parts := strings.Fields(value)
	if len(parts) >= 5 || (strings.HasPrefix(value, "@") && !epochTime.MatchString(value)) {
		return "it takes no crontab line: write *-*-* 02:30 for 30 2 * * *, and daily for @daily"
	}
	if last := len(parts) - 1; last > 0 && timeZone.MatchString(parts[last]) && !weekdays.MatchString(parts[last]) {
		parts = parts[:last]
	}
	if len(parts) == 1 && (slices.Contains(calendarWords, strings.ToLower(parts[0])) || epochTime.MatchString(parts[0])) {
		return ""
	}
	for _, form := range []*regexp.Regexp{weekdays, date, timeOfDay} {
		if len(parts) == 0 || !form.MatchString(parts[0]) {
			continue
		}
		if form == timeOfDay && !isOnTheClock(parts[0]) {
			return "use hours up to 23, and minutes up to 59"
		}
		parts = parts[1:]
	}
	if len(parts) > 0 {
		return "write it as Sat *-*-* 02:30, or *:0/15 for every quarter of an hour; try it with systemd-analyze calendar"
	}
	return ""
}

func isOnTheClock(time string) bool {
	places := strings.Split(time, ":")
	for i, limit := range []int{23, 59} {
		if value, err := strconv.Atoi(places[i]); err == nil && value > limit {
			return false
		}
	}
	return true
}
