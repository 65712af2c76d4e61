package e2e

import (
	"hash/fnv"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/go-git/go-git/v5"
)

const (
	// faultsVariable set to "all" tries every crash point, in place of a sample.
	faultsVariable = "POOLSYNC_TEST_FAULTS"
	// seedVariable repeats the sample of another commit.
	seedVariable = "POOLSYNC_TEST_SEED"
)

// sampleSeed is the checkout's commit, so that each commit tries other points and a failure can be repeated.
func sampleSeed() string {
	if seed := os.Getenv(seedVariable); seed != "" {
		return seed
	}
	const outsideGit = "none"
	checkout, err := git.PlainOpenWithOptions(root, &git.PlainOpenOptions{EnableDotGitCommonDir: true})
	if err != nil {
		return outsideGit
	}
	head, err := checkout.Head()
	if err != nil {
		return outsideGit
	}
	return head.Hash().String()[:12]
}

// samplePoints picks some of the numbers below total, in order.
func samplePoints(t *testing.T, some, total int) []int {
	t.Helper()
	seed, digest := sampleSeed(), fnv.New64a()
	digest.Write([]byte(seed + t.Name()))
	points := rand.New(rand.NewPCG(digest.Sum64(), 0)).Perm(total)
	if os.Getenv(faultsVariable) != "all" {
		points = points[:min(total, some)]
	}
	slices.Sort(points)
	t.Logf("%d of %d crash points, with %s=%s", len(points), total, seedVariable, seed)
	return points
}

func TestTheSampleOfCrashPointsFollowsItsSeed(t *testing.T) {
	t.Setenv(faultsVariable, "")
	sample := func(seed string) []int {
		t.Setenv(seedVariable, seed)
		return samplePoints(t, 3, 1000)
	}
	if first, again, other := sample("a"), sample("a"), sample("b"); len(first) != 3 || !slices.Equal(first, again) || slices.Equal(first, other) {
		t.Errorf("one seed gave %v and %v, and another %v", first, again, other)
	}
}
