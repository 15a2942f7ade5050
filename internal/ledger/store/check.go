package store

import (
	"context"
	"os"
)

// Check reads the whole of a database, which a daemon may have open, and returns
// the first damage that it finds, or "".
func Check(ctx context.Context, path string) (damage string, err error) {
	if _, err := os.Stat(path); err != nil {
		return "", err
	}
	db, err := connect(path, forReading, 1)
	if err != nil {
		return "", err
	}
	defer db.Close()
	switch err := db.QueryRowContext(ctx, "PRAGMA integrity_check(1)").Scan(&damage); {
	case isDamage(err):
		return err.Error(), nil
	case err != nil, damage == "ok":
		return "", err
	}
	return damage, nil
}
