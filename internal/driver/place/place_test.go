package place

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
)

func TestTheNextReaderGetsExactlyWhatIsUnsettled(t *testing.T) {
	const end = 200
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		var settled [end]bool
		p := Begin(0, 0, end, time.Time{})
		for range 4 {
			stop := random.Int64N(end)
			for offset := p.Place().Next; offset < stop; offset++ {
				if wanted, _ := p.Take(offset, &bus.Message{}); wanted == settled[offset] {
					t.Fatalf("seed %d: offset %d is wanted: %v, and settled: %v", seed, offset, wanted, settled[offset])
				}
				if random.IntN(3) > 0 {
					p.Settle(offset)
					settled[offset] = true
				}
			}
			if first := int64(slices.Index(settled[:], false)); p.Place().Next != first {
				t.Fatalf("seed %d: Next = %d, want %d", seed, p.Place().Next, first)
			}
			p = Resume(p.Place(), 0, end)
		}
	}
}
