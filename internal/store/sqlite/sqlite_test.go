package sqlite

import (
	"database/sql"
	"path/filepath"
	"testing"

	modernc "modernc.org/sqlite"

	"github.com/nijn/nijn/internal/store/storetest"
)

func TestConformance(t *testing.T) {
	byName := func(t *testing.T, name string) *sql.DB {
		db, err := sql.Open("sqlite", name)
		if err != nil {
			t.Fatal(err)
		}
		return db
	}
	for name, open := range map[string]func(*testing.T) *sql.DB{
		"default settings": func(t *testing.T) *sql.DB { return byName(t, filepath.Join(t.TempDir(), "db")) },
		"private":          func(t *testing.T) *sql.DB { return OpenPrivate(&modernc.Driver{}, t.TempDir()) },
	} {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) storetest.Database {
				db := open(t)
				t.Cleanup(func() { _ = db.Close() })
				if !Is(db) {
					t.Error("the driver is not recognised")
				}
				return storetest.Database{Store: On(db), Exec: func(query string) error {
					_, err := db.Exec(query)
					return err
				}}
			})
		})
	}
}
