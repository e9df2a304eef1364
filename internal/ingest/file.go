// Package ingest turns an uploaded file into typed batches.
package ingest

import (
	"context"
	"errors"
	"time"

	"lasso/query"
	"lasso/storage"
)

// Known is what the dataset already says about the file's columns.
type Known struct {
	IDType   query.Type      // empty to infer it
	Fields   query.Fields    // these keep their types
	Declared map[string]bool // the fields that were declared, not inferred from an earlier file
	Zone     *time.Location  // of times that name none; nil is UTC
}

// File is a file whose types are settled.
type File struct {
	IDType  query.Type
	Fields  query.Fields
	Repeats storage.Repeats
}

// Open reads what it must to settle the file's types.
func Open(ctx context.Context, path string, options Options, known Known, progress func(fraction float64)) (*File, error) {
	return nil, errors.ErrUnsupported
}

// Stream yields the file's rows.
func (f *File) Stream(ctx context.Context) storage.Stream { return nil }

// Report is complete once the stream has ended.
func (f *File) Report() Report { return Report{} }

// Locate lists the first lines that hold an id.
func (f *File) Locate(ctx context.Context, id query.ID) []int64 { return nil }

// Close removes the scratch files.
func (f *File) Close() error { return nil }

// Preview reads a whole file and stores nothing.
func Preview(ctx context.Context, path string, options Options, known Known) (*DryRun, error) {
	return nil, errors.ErrUnsupported
}
