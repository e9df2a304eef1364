package export

import (
	"context"
	"io"
	"os"
	"slices"
	"time"

	"lasso/internal/fault"
	"lasso/query"
)

// Download is an open file of an export. Reading it fails once someone in it has been erased.
type Download struct {
	File
	io.Seeker
	io.Closer
	ContentType string

	file    *os.File
	check   func() error
	checked time.Time
}

var contentTypes = map[string]string{"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl", "parquet": "application/vnd.apache.parquet"}

// checkPeriod is how long a download that is under way goes without asking about erasures.
const checkPeriod = 50 * time.Millisecond

// Download opens a file by its name in the manifest.
func (s *Service) Download(ctx context.Context, dataset, id, name string) (*Download, error) {
	e, err := s.Get(ctx, dataset, id)
	if err != nil {
		return nil, err
	}
	index := slices.IndexFunc(e.Parts, func(part Part) bool { return part.Name == name })
	if index < 0 || name == "" {
		return nil, fault.New(fault.NotFound, "unknown_file", "export %s has no file %s", id, query.Excerpt(name))
	}
	file, e, err := s.open(ctx, e, index, func(part Part) string { return part.Data })
	if err != nil {
		return nil, err
	}
	opened := e.Parts[index].File
	check := func() (err error) {
		if e, err = s.clean(ctx, e); err == nil && e.Parts[index].SHA256 != opened.SHA256 {
			err = fault.New(fault.Conflict, "file_changed", "someone in the file has been erased; download it again")
		}
		return err
	}
	return &Download{opened, file, file, contentTypes[string(e.Format)], file, check, time.Now()}, nil
}

func (d *Download) Read(into []byte) (int, error) {
	if time.Since(d.checked) > checkPeriod {
		if err := d.check(); err != nil {
			return 0, err
		}
		d.checked = time.Now()
	}
	return d.file.Read(into)
}
