package policy_test

import (
	"strings"
	"testing"
	"time"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolsync/poolsync/rollout/policy"
)

func TestCompareTellsALoosening(t *testing.T) {
	with := func(setting, value string) *mcfgv1.MachineConfigPool {
		pool := &mcfgv1.MachineConfigPool{}
		pool.Annotations = map[string]string{policy.WindowKey: "0 2 * * SAT for 4h"}
		switch {
		case value == "":
			delete(pool.Annotations, policy.Prefix+setting)
		case setting == "maxUnavailable":
			pool.Spec.MaxUnavailable = new(intstr.Parse(value))
		case setting == "spec.paused":
			pool.Spec.Paused = true
		default:
			pool.Annotations[policy.Prefix+setting] = value
		}
		return pool
	}
	// Each line is a setting, two values, and whether it loosens forwards and backwards.
	for _, line := range []string{
		"window|0 2 * * SAT for 4h||yes no",
		"window|0 2 * * SAT for 4h|0 2 * * SAT for 5h|yes no",
		"window|0 2 * * SAT for 4h|0 2 * * SUN for 4h|yes yes",
		"window|0 2 * * SAT for 4h|0 2 * * 6 for 2h; 0 4 * * 6 for 2h|no no",
		"timezone||Europe/Berlin|yes yes",
		"freeze|2031-03-29/2031-04-02|2031-03-29/2031-04-01|yes no",
		"freeze|2026-03-29/2026-04-02||no no",
		"canary|1||yes no",
		"canary|1|50%|yes no",
		"soak|1h|30m|yes no",
		"after|a, b|a|yes no",
		"approval|always|reboot|yes no",
		"gate|up == 0||yes no",
		"gate|up == 0|up == 2|yes yes",
		"on-failure|rollback||yes no",
		"node-timeout||2h|yes no",
		"driver||stock|yes no",
		"guard||false|yes no",
		"spec.paused|true||yes no",
		"maxUnavailable||100%|yes no",
		"maxUnavailable|2|20%|no no",
	} {
		parts := strings.Split(line, "|")
		a, b := with(parts[0], parts[1]), with(parts[0], parts[2])
		var got []string
		for _, pair := range [][2]*mcfgv1.MachineConfigPool{{a, b}, {b, a}} {
			for _, change := range policy.Compare(pair[0], pair[1], 10, time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)) {
				got = append(got, map[bool]string{true: "yes", false: "no"}[change.Loosens])
			}
		}
		if strings.Join(got, " ") != parts[3] {
			t.Errorf("%s: got %s", line, got)
		}
	}
}
