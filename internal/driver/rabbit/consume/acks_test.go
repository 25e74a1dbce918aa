package consume

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

// The test plays the broker: an ack must name an open tag, and cover finished messages only.
func TestAcksCoverExactlyTheFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for seed := range uint64(200) {
			random := rand.New(rand.NewPCG(seed, 1))
			const n = 300
			var finished, acked [n + 1]bool
			a := newAcks(func(tag uint64, multiple bool) error {
				if acked[tag] {
					t.Errorf("seed %d: tag %d acknowledged twice", seed, tag)
				}
				for covered := tag; covered == tag || multiple && covered > 0; covered-- {
					if acked[covered] = true; !finished[covered] {
						t.Errorf("seed %d: the ack of %d covers unfinished %d", seed, tag, covered)
					}
				}
				return nil
			}, nil)
			a.setBatch(1 + random.IntN(40))

			inHand, next := []uint64{}, uint64(1)
			for workers := 1 + random.IntN(20); next <= n || len(inHand) > 0; {
				for ; next <= n && len(inHand) < workers; next++ {
					inHand = append(inHand, next)
				}
				i := random.IntN(len(inHand))
				tag := inHand[i]
				inHand = append(inHand[:i], inHand[i+1:]...)
				a.mu.Lock()
				finished[tag] = true
				a.mu.Unlock()
				a.add(tag)
				if random.IntN(30) == 0 || next > n && len(inHand) == 0 {
					time.Sleep(ackDelay) // on the bubble's clock
					synctest.Wait()
					if finished != acked {
						t.Fatalf("seed %d: a finished message is unacknowledged after %v", seed, ackDelay)
					}
				}
			}
		}
	})
}

func TestAcksInOrderShareAFrame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		frames := 0
		a := newAcks(func(uint64, bool) error { frames++; return nil }, nil)
		a.setBatch(50)
		for tag := range uint64(1000) {
			a.add(tag + 1)
		}
		if frames != 20 {
			t.Errorf("1000 acks in batches of 50 took %d frames, want 20", frames)
		}
	})
}
