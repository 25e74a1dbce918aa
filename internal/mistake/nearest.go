package mistake

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name that is most like name, ignoring letter case.
// It is likely if few enough letters differ for name to be a slip of the pen.
func Nearest(name string, known []string) (nearest string, likely bool) {
	const longest = 128 // keeps the comparison quick, whatever was typed
	name = strings.ToLower(name[:min(len(name), longest)])
	best := -1
	for _, k := range known {
		if d := levenshtein.ComputeDistance(name, strings.ToLower(k)); best < 0 || d < best {
			nearest, best = k, d
		}
	}
	return nearest, best >= 0 && best <= max(2, len(nearest)/3)
}
