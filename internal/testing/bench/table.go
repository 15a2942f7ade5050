package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// table collects each run's figures.
type table struct {
	rows, columns []string
	cells         map[cell][]float64
}

type cell struct{ row, column string }

func newTable(kinds []kind) *table {
	t := &table{cells: map[cell][]float64{}}
	for _, k := range kinds {
		t.columns = append(t.columns, k.name)
	}
	return t
}

func (t *table) add(row, column string, value float64) {
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	t.cells[cell{row, column}] = append(t.cells[cell{row, column}], value)
}

func (t *table) print(w io.Writer) error {
	text := "| | " + strings.Join(t.columns, " | ") + " |\n|---|" + strings.Repeat("--:|", len(t.columns)) + "\n"
	for _, row := range t.rows {
		text += "| " + row + " |"
		for _, column := range t.columns {
			text += " " + figure(t.cells[cell{row, column}]) + " |"
		}
		text += "\n"
	}
	_, err := fmt.Fprint(w, text)
	return err
}

func figure(samples []float64) string {
	if len(samples) == 0 {
		return ""
	}
	value, decimals := median(samples), 2
	if value >= 100 || value == float64(int(value)) {
		decimals = 0
	} else if value >= 10 {
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}
