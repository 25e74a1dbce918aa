package deliverytest

import (
	"testing"

	"github.com/nijn/nijn/internal/dev/hosttest"
)

func TestAStartWithoutTheRightToTheMarksNamesTheQueueAndTheFix(t *testing.T) {
	r := onRabbit(t)
	url := r.rabbit.node.NewUser(t, r.rabbit.url, `^(?!work\.marks$)`)
	h, err := oneWorker.builder(succeed).WithURL(url).WithLogger(r.log.Logger).Start()
	if err == nil {
		defer h.Close()
	}
	hosttest.Mentions(t, err, "work.marks", "nijn permissions")
}
