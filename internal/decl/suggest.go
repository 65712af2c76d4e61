package decl

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// ClosestWord gives the candidate that word is a slip of, or "" if none is near.
// Case, hyphens and underscores do not count. Of equals, the first in
// alphabetical order wins.
func ClosestWord(word string, candidates []string) string {
	const longestWord = 200
	if len(word) > longestWord {
		return ""
	}
	word = fold(word)
	best, bestDistance := "", min(1+len(word)/5, 3)+1
	for _, candidate := range candidates {
		if len(candidate)-len(word) > bestDistance+countSeparators(candidate) || len(word)-len(candidate) > bestDistance {
			continue
		}
		folded := fold(candidate)
		distance := levenshtein.ComputeDistance(word, folded)
		if swapsNeighbours(word, folded) {
			distance = 1
		}
		winsTie := distance == bestDistance && candidate < best
		if distance < bestDistance || winsTie {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// SuggestFix words a mend: the closest candidate if there is one, else the fallback.
func SuggestFix(word string, candidates []string, fallback string) string {
	if meant := ClosestWord(word, candidates); meant != "" {
		return "did you mean " + meant + "?"
	}
	return fallback
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "", "\u00a0", "")

func fold(word string) string { return separators.Replace(strings.ToLower(word)) }

func countSeparators(word string) int { return strings.Count(word, "-") + strings.Count(word, "_") }

func swapsNeighbours(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := 0; i+1 < len(a); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}
