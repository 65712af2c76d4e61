package cron

import (
	"strings"
	"testing"
	"time"
)

func TestNext(t *testing.T) {
	// Each case is a start and the runs that follow it.
	for _, c := range []struct{ name, spec, zone, times string }{
		{"UTC by default", "0 2 * * *", "", "2027-01-01T02:30:00+01:00 2027-01-01T02:00:00Z 2027-01-02T02:00:00Z"},
		{"a zone", "0 2 * * SAT", "Asia/Kolkata", "2027-01-01T00:00:00Z 2027-01-02T02:00:00+05:30"},
		{"a prefix", " CRON_TZ=Asia/Tokyo\t@daily\n", "", "2027-01-01T00:00:00Z 2027-01-02T00:00:00+09:00"},
		{"Sunday as 7", "0 2 * * 7", "", "2027-01-01T00:00:00Z 2027-01-03T02:00:00Z"},
		{"weekdays that wrap", "0 2 * * FRI-MON", "", "2027-01-03T12:00:00Z 2027-01-04T02:00:00Z 2027-01-08T02:00:00Z"},
		{"the first Saturday", "0 2 * * SAT#1", "", "2027-01-01T00:00:00Z 2027-01-02T02:00:00Z 2027-02-06T02:00:00Z"},
		{"an interval", "@every 1500ms", "", "2027-01-01T00:00:00Z 2027-01-01T00:00:01.5Z"},
		{"part of a second", "* * * * *", "", "2027-01-01T00:00:59.999999999Z 2027-01-01T00:01:00Z"},
		{"skipped in spring", "30 2 * * *", "Europe/Berlin", "2027-03-27T03:00:00+01:00 2027-03-28T03:00:00+02:00 2027-03-29T02:30:00+02:00"},
		{"once in autumn", "30 2 * * *", "Europe/Berlin", "2027-10-31T00:00:00+02:00 2027-10-31T02:30:00+02:00 2027-11-01T02:30:00+01:00"},
		{"no gap in autumn", "*/30 * * * *", "Europe/Berlin", "2027-10-31T02:00:00+02:00 2027-10-31T02:30:00+02:00 2027-10-31T02:00:00+01:00 2027-10-31T02:30:00+01:00"},
		{"no double in spring", "*/30 * * * *", "Europe/Berlin", "2027-03-28T01:30:00+01:00 2027-03-28T03:00:00+02:00 2027-03-28T03:30:00+02:00"},
		{"after the jump", "30 3 * * *", "Europe/Berlin", "2027-03-28T01:00:00+01:00 2027-03-28T03:30:00+02:00"},
		{"a skipped midnight", "@daily", "America/Santiago", "2027-09-04T12:00:00-04:00 2027-09-05T01:00:00-03:00 2027-09-06T00:00:00-03:00"},
		{"half an hour skipped", "15 2 * * *", "Australia/Lord_Howe", "2027-10-03T00:00:00+10:30 2027-10-03T02:30:00+11:00"},
		{"the end of a leap year", "0 12 1 1 *", "Europe/Berlin", "2040-12-30T00:00:00Z 2041-01-01T12:00:00+01:00"},
		{"eight years between leap days", "0 0 29 2 *", "", "2096-03-01T00:00:00Z 2104-02-29T00:00:00Z"},
	} {
		t.Run(c.name, func(t *testing.T) {
			schedule, err := ParseSchedule(c.spec, c.zone)
			if err != nil {
				t.Fatal(err)
			}
			var last time.Time
			for i, text := range strings.Fields(c.times) {
				want, err := time.Parse(time.RFC3339Nano, text)
				if err != nil {
					t.Fatal(err)
				}
				if i > 0 && !schedule.Next(last).Equal(want) {
					t.Errorf("after %v comes %v, want %v", last, schedule.Next(last), want)
				}
				last = want
			}
		})
	}
}

func TestParseRefuses(t *testing.T) {
	for _, c := range []struct{ spec, zone, want string }{
		{"", "", "want 5 fields"},
		{"0 0 2 * * *", "", "not 6"},
		{"TZ=UTC", "", "want 5 fields"},
		{"CRON_TZ=UTC", "", "want 5 fields"},
		{"TZ=UTC TZ=UTC", "", "want 5 fields"},
		{"TZ=UTC @daily", "Asia/Tokyo", "two time zones"},
		{"@daily", "Europe/Berln", "unknown time zone"},
		{"@daily", "Local", "unknown time zone"},
		{"0 0 30 2 *", "", "never comes"},
		{", * * * *", "", "never comes"},
		{"0 0 1-7 * SAT", "", "runs on either"},
		{"0 22-2 * * *", "", "cannot wrap"},
		{"0 0 L * *", "", "no L"},
		{"@reboot", "", "unrecognized"},
		{"@every", "", "at least a second"},
		{"@every -5m", "", "at least a second"},
		{"@every 10ms", "", "at least a second"},
	} {
		if _, err := ParseSchedule(c.spec, c.zone); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("Parse(%q, %q) = %v, want %q", c.spec, c.zone, err, c.want)
		}
	}
}

func FuzzNextIsLater(f *testing.F) {
	f.Add("30 2 * * *", uint32(1806195600))
	f.Add("TZ=America/Santiago 0 0 29 2 *", uint32(1806195600))
	f.Fuzz(func(t *testing.T, spec string, seconds uint32) {
		schedule, err := ParseSchedule(spec, "")
		if now := time.Unix(int64(seconds), 0); err == nil && !schedule.Next(now).After(now) {
			t.Errorf("after %v comes %v", now, schedule.Next(now))
		}
	})
}
