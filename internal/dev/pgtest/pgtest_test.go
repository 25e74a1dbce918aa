package pgtest

import "testing"

func TestCommittedDataOutlivesAKill(t *testing.T) {
	s, ctx := New(t), t.Context()
	if err := s.exec(ctx, "CREATE TABLE kept ()"); err != nil {
		t.Fatal(err)
	}
	s.Kill()
	if s.exec(ctx, "SELECT") == nil {
		t.Error("a killed server answered")
	}
	if err := s.Restart(ctx); err != nil {
		t.Fatal(err)
	}
	if err := s.exec(ctx, "SELECT FROM kept"); err != nil {
		t.Error(err)
	}
}
