package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
)

// All returns a value for each row of a query. fields gives the destinations of a row's columns.
func All[T any](q Querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := q.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := []T{}
	for rows.Next() {
		var value T
		if err := rows.Scan(fields(&value)...); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

// Bodies is All for a query whose one column is JSON.
func Bodies[T any](q Querier, query string, args ...any) ([]T, error) {
	return All(q, func(value *T) []any { return []any{Decoded(value)} }, query, args...)
}

// First returns the first of what All or Bodies has found, or nil.
func First[T any](found []T, err error) (*T, error) {
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

// Decoded returns a destination that decodes a column of JSON into value.
func Decoded(value any) sql.Scanner { return decoder{value} }

type decoder struct{ value any }

func (d decoder) Scan(column any) error {
	text, ok := column.(string)
	if !ok {
		return fmt.Errorf("%w: a record is a %T, not JSON", errDamaged, column)
	}
	// SQLite has no checksums, so this is where a spoilt record shows.
	err := json.Unmarshal([]byte(text), d.value)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		return fmt.Errorf("%w: a record is not JSON: %w", errDamaged, err)
	}
	return err
}

// Encoded returns a record as the text of a column.
func Encoded(record any) string {
	text, err := json.Marshal(record)
	if err != nil {
		panic(err) // records are plain structs
	}
	return string(text)
}

// Column is All for a query of one column.
func Column[T any](q Querier, query string, args ...any) ([]T, error) {
	return All(q, func(value *T) []any { return []any{value} }, query, args...)
}

// Count returns the one number that a query gives.
func Count(q Querier, query string, args ...any) (count int, err error) {
	err = q.QueryRow(query, args...).Scan(&count)
	return count, err
}
