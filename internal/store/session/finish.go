package session

import (
	"context"
	"encoding/json"

	"github.com/nijn/nijn/internal/store"
)

// Statements store an outcome. Each takes its part of that as a JSON array.
type Statements struct{ Delete, Fail, Hold string }

// Finish runs the statements that the outcome needs. Holding comes last, since it depends on which rows are failed by then.
func Finish(ctx context.Context, tx Tx, o store.Outcome, s Statements) error {
	if err := execList(ctx, tx, s.Delete, o.Sent); err != nil {
		return err
	}
	if err := execList(ctx, tx, s.Fail, o.Failed); err != nil {
		return err
	}
	return execList(ctx, tx, s.Hold, o.Held)
}

func execList[T any](ctx context.Context, tx Tx, query string, list []T) error {
	if len(list) == 0 {
		return nil
	}
	array, err := json.Marshal(list)
	if err == nil {
		_, err = tx.Exec(ctx, query, string(array))
	}
	return err
}
