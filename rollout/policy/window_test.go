package policy

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/poolsync/poolsync/internal/cron"
)

func utc(t testing.TB, text string) time.Time {
	t.Helper()
	at, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func calendar(t testing.TB, windows, freezes, zone string) *Calendar {
	t.Helper()
	var c Calendar
	var err error
	if c.Zone, err = parseZone(zone); err == nil && windows != "" {
		c.Windows, err = parseWindows(windows)
	}
	if err == nil && freezes != "" {
		c.Freezes, err = parseFreezes(freezes)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &c
}

func TestOpenStretches(t *testing.T) {
	for _, c := range []struct{ name, windows, freezes, zone, from, want string }{
		{"two windows", "0 2 * * SAT for 4h; 0 22 * * WED for 2h", "", "UTC", "2027-03-01 00:00", "03-03 22:00 03-04 00:00, 03-06 02:00 03-06 06:00"},
		{"loosely written", "\n 0  2 * * sat\tfor 1d2h ;\r\n", "", "UTC", "2027-03-01 00:00", "03-06 02:00 03-07 04:00"},
		{"asked from inside", "0 22 * * * for 4h", "", "UTC", "2027-03-02 01:00", "03-02 01:00 03-02 02:00"},
		{"asked at the end", "0 22 * * * for 4h", "", "UTC", "2027-03-02 02:00", "03-02 22:00 03-03 02:00"},
		{"windows that touch", "0 2,3 * * * for 1h; 30 3 * * * for 1h", "", "UTC", "2027-03-01 00:00", "03-01 02:00 03-01 04:30"},
		{"every minute of an hour", "* 2 * * * for 10m", "", "UTC", "2027-03-01 00:00", "03-01 02:00 03-01 03:09"},
		{"a descriptor", "@weekly for 1h", "", "UTC", "2027-03-01 00:00", "03-07 00:00 03-07 01:00"},
		{"7 is Sunday", "0 0 * * 7 for 1h", "", "UTC", "2027-03-01 00:00", "03-07 00:00 03-07 01:00"},
		{"a range that wraps", "0 0 * * SAT-SUN for 24h", "", "UTC", "2027-03-01 00:00", "03-06 00:00 03-08 00:00, 03-13 00:00 03-15 00:00"},
		{"the first Saturday", "0 2 * * SAT#1 for 1h", "", "UTC", "2027-03-01 00:00", "03-06 02:00 03-06 03:00, 04-03 02:00 04-03 03:00"},
		{"the last Wednesday", "0 2 * * WED#L for 1h", "", "UTC", "2027-03-01 00:00", "03-31 02:00 03-31 03:00, 04-28 02:00 04-28 03:00"},
		{"a leap day", "0 0 29 2 * for 1h", "", "Europe/Berlin", "2027-03-01 00:00", "02-28 23:00 02-29 00:00"},
		{"a time that spring skips", "30 2 * * * for 1h", "", "Europe/Berlin", "2027-03-27 00:00", "03-27 01:30 03-27 02:30, 03-28 01:00 03-28 02:00, 03-29 00:30 03-29 01:30"},
		{"a time that autumn repeats", "30 2 * * * for 20m", "", "Europe/Berlin", "2027-10-30 12:00", "10-31 00:30 10-31 00:50, 11-01 01:30 11-01 01:50"},
		{"every hour of that night", "30 * * * * for 20m", "", "Europe/Berlin", "2027-10-31 00:00", "10-31 00:30 10-31 00:50, 10-31 01:30 10-31 01:50"},
		{"a length is real time", "0 1 * * SUN for 4h", "", "Europe/Berlin", "2027-03-27 00:00", "03-28 00:00 03-28 04:00"},
		{"a skipped midnight", "0 0 * * SUN for 1h", "", "America/Santiago", "2027-09-04 00:00", "09-05 04:00 09-05 05:00"},
		{"the end of a leap year", "0 12 * * * for 1h", "", "Europe/Berlin", "2040-12-31 00:00", "12-31 11:00 12-31 12:00, 01-01 11:00 01-01 12:00"},
		{"a freeze has both its ends", "", "2027-03-02/2027-03-03, 2027-03-04; 2027-03-08", "Europe/Berlin", "2027-03-01 00:00", "03-01 00:00 03-01 23:00, 03-04 23:00 03-07 23:00"},
		{"a freeze cuts a window", "0 22 * * * for 4h", "2027-03-02", "UTC", "2027-03-01 12:00", "03-01 22:00 03-02 00:00, 03-03 00:00 03-03 02:00"},
		{"a freeze from a skipped midnight", "", "2027-09-05; 2027-09-07", "America/Santiago", "2027-09-04 00:00", "09-04 00:00 09-05 04:00, 09-06 03:00 09-07 03:00"},
		{"a freeze to a repeated hour", "", "2027-04-03; 2027-04-05", "America/Santiago", "2027-04-03 12:00", "04-04 04:00 04-05 04:00"},
	} {
		t.Run(c.name, func(t *testing.T) {
			cal, at := calendar(t, c.windows, c.freezes, c.zone), utc(t, c.from)
			var got []string
			for range strings.Count(c.want, ",") + 1 {
				start := cal.NextStart(at, 0)
				at = cal.OpenUntil(start, start.Add(30*day))
				got = append(got, start.Format("01-02 15:04 ")+at.Format("01-02 15:04"))
			}
			if got := strings.Join(got, ", "); got != c.want {
				t.Errorf("open in UTC:\n got %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestANodeStartsOnlyWithRoomToFinish(t *testing.T) {
	for _, c := range []struct {
		name, windows, freezes string
		nodeTime               time.Duration
		from, want             string
	}{
		{"just enough", "0 2 * * * for 1h", "", 20 * time.Minute, "2027-03-01 02:40", "2027-03-01 02:40"},
		{"a minute short", "0 2 * * * for 1h", "", 20 * time.Minute, "2027-03-01 02:41", "2027-03-02 02:00"},
		{"past a short window", "0 2 * * * for 15m; 0 2 * * SAT for 4h", "", 20 * time.Minute, "2027-03-01 00:00", "2027-03-06 02:00"},
		{"across windows that touch", "0 2,3 * * * for 1h", "", 90 * time.Minute, "2027-03-01 02:20", "2027-03-01 02:20"},
		{"not late in those", "0 2,3 * * * for 1h", "", 90 * time.Minute, "2027-03-01 02:40", "2027-03-02 02:00"},
		{"always open", "* * * * * for 1m", "", 3 * time.Hour, "2027-03-01 02:40", "2027-03-01 02:40"},
		{"before a freeze", "", "2027-03-02", 20 * time.Minute, "2027-03-01 23:50", "2027-03-03 00:00"},
		{"slower than any window, at its opening", "0 2 * * * for 1h", "", 3 * time.Hour, "2027-03-01 02:04", "2027-03-01 02:04"},
		{"slower than any window, later", "0 2 * * * for 1h", "", 3 * time.Hour, "2027-03-01 02:06", "2027-03-02 02:00"},
		{"exactly as slow as the window", "0 2 * * * for 1h", "", time.Hour, "2027-03-01 02:01", "2027-03-01 02:01"},
	} {
		cal, from := calendar(t, c.windows, c.freezes, "UTC"), utc(t, c.from)
		if got := cal.NextStart(from, cal.Room(from, c.nodeTime)); !got.Equal(utc(t, c.want)) {
			t.Errorf("%s: the node starts at %s, want %s", c.name, got, c.want)
		}
	}
}

// The clock on the wall is walked minute by minute through the changes of summer time.
func TestOpeningsAgreeWithAWallClock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct{ zone, from string }{
		{"Europe/Berlin", "2027-03-27 00:00"}, {"Europe/Berlin", "2027-10-30 00:00"},
		{"America/Santiago", "2027-09-04 00:00"}, {"America/Santiago", "2027-04-03 00:00"},
		{"Australia/Lord_Howe", "2027-10-02 00:00"}, {"Australia/Lord_Howe", "2027-04-03 00:00"},
		{"Asia/Kathmandu", "2027-01-01 00:00"},
	} {
		for range 30 {
			wall := time.Date(0, 1, 1, []int{23, 0, 1, 2, 3}[random.IntN(5)], 15*random.IntN(4), 0, 0, time.UTC)
			cal := calendar(t, wall.Format("4 15")+" * * * for 1m", "", c.zone)
			at := utc(t, c.from)
			latest := at.Add(cron.Offset(at, cal.Zone))
			for end := at.Add(3 * day); at.Before(end); at = at.Add(15 * time.Minute) {
				// It opens when the clock first reads that time of day, or jumps over it.
				want := false
				for reading := at.Add(cron.Offset(at, cal.Zone)); !latest.After(reading); latest = latest.Add(15 * time.Minute) {
					want = want || latest.Hour() == wall.Hour() && latest.Minute() == wall.Minute()
				}
				if got := cal.OpenUntil(at, at.Add(time.Hour)).After(at); got != want {
					t.Fatalf("%q in %s: open at %s is %t", cal.Windows[0].Text, c.zone, at.In(cal.Zone), got)
				}
			}
		}
	}
}

func TestMistakesAreRefusedWithTheirCause(t *testing.T) {
	windows := func(text string) error { _, err := parseWindows(text); return err }
	freezes := func(text string) error { _, err := parseFreezes(text); return err }
	zone := func(text string) error { _, err := parseZone(text); return err }
	for _, c := range []struct {
		parse      func(string) error
		text, want string
	}{
		{windows, " ; ", "empty"},
		{windows, "0 2 * * SAT", `does not end in "for"`},
		{windows, "0 0 2 * * SAT for 4h", "not 6"},
		{windows, "0 2 * * SAT for 4", "not a length of time"},
		{windows, "0 2 * * SAT for -4h", "not a length of time"},
		{windows, "0 2 * * SAT for 9999d", "at most a year"},
		{windows, "0 2 * * SAT for 0s", "zero"},
		{windows, "0 25 * * * for 1h", "above maximum"},
		{windows, "0 22-2 * * * for 1h", "beyond end of range"},
		{windows, "0 2 * * SATURDAY for 1h", "SATURDAY"},
		{windows, "0 0 30 2 * for 1h", "never comes"},
		{windows, ", * * * * for 1h", "never comes"},
		{windows, "TZ=UTC for 1h", "poolsync.io/timezone"},
		{windows, "CRON_TZ=UTC 0 2 * * * for 1h", "poolsync.io/timezone"},
		{windows, "@every 1h for 10m", "no time of day"},
		{windows, "0 2 * * SAT#6 for 1h", "1 to 5"},
		{windows, "0 2 1 * SAT#1 for 1h", `must be "*"`},
		{windows, strings.Repeat("0 2 * * * for 1h;", 101), "more than 100"},
		{freezes, "2027-04-02/2027-03-29", "ends before it starts"},
		{freezes, "2027-02-30", "not a day of the calendar"},
		{freezes, "29.03.2027", "YYYY-MM-DD"},
		{freezes, "2027-03-29/", "not a day"},
		{zone, "Local", "not the name of a time zone"},
		{zone, "Berlin", "not the name of a time zone"},
		{zone, "", "not the name of a time zone"},
	} {
		if err := c.parse(c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want an error with %q", c.text, err, c.want)
		}
	}
}

// checkCalendar holds for whatever parses: the next start is no earlier than asked, and is open.
func checkCalendar(t *testing.T, c *Calendar, hours uint16) {
	from := utc(t, "2027-01-01 00:00").Add(time.Duration(hours) * time.Hour)
	start := c.NextStart(from, c.Room(from, 10*time.Minute))
	if !start.IsZero() && (start.Before(from) || !c.OpenUntil(start, start.Add(time.Minute)).After(start)) {
		t.Fatalf("from %s the next start is %s, which is earlier or closed", from, start)
	}
}

func FuzzWindows(f *testing.F) {
	for _, seed := range []string{"0 2 * * SAT for 4h; 0 22 * * WED for 2h", "*/5 1-3 29 2 * for 1d1s", "@daily for 1ns", "0 0 * 2 6-7#5 for 1m", "TZ= for 1h"} {
		f.Add(seed, uint16(2065))
	}
	berlin := calendar(f, "", "", "Europe/Berlin").Zone
	f.Fuzz(func(t *testing.T, text string, hours uint16) {
		if windows, err := parseWindows(text); err == nil {
			checkCalendar(t, &Calendar{Windows: windows, Zone: berlin}, hours)
		}
	})
}

func FuzzFreezes(f *testing.F) {
	for _, seed := range []string{"2027-03-29/2027-04-02", "2027-09-05, 2027-09-06", "0000-01-01/9999-12-31", "0000-12-31"} {
		f.Add(seed, uint16(2100))
	}
	base := calendar(f, "0 0 * * SUN for 2h", "", "America/Santiago")
	f.Fuzz(func(t *testing.T, text string, hours uint16) {
		if freezes, err := parseFreezes(text); err == nil {
			checkCalendar(t, &Calendar{Windows: base.Windows, Freezes: freezes, Zone: base.Zone}, hours)
		}
	})
}
