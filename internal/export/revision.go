package export

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"lasso/internal/tabular"
	"lasso/storage"
	"lasso/storage/state"
)

// revision is the new files of one attempt to make or change an export. Nobody reads them until
// the export's record names them.
type revision struct {
	service *Service
	export  *Export

	mu      sync.Mutex
	created []string
}

// create names a file by its revision, so that a sweep can tell one that is still to be published.
func (r *revision) create() (file *os.File, name string, err error) {
	name = fmt.Sprintf("%d-%s", r.export.Revision, state.NewID())
	path := r.service.folder.file(r.export.ID, name)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.created = append(r.created, path)
	file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return file, name, err
}

func (r *revision) discard() {
	for _, path := range r.created {
		_ = os.Remove(path) // The sweep tries again.
	}
}

// render writes a part's file from its spool.
func (r *revision) render(ctx context.Context, part *Part) error {
	spool, err := os.Open(r.service.folder.file(r.export.ID, part.Spool))
	if err != nil {
		return err
	}
	defer spool.Close()
	file, name, err := r.create()
	if err != nil {
		return err
	}
	part.Data = name
	pace := r.service.audience.Pacer()
	return r.export.Render(file, part, func(yield func(*storage.Batch) error) error {
		return readSpool(spool, part.Rows, func(run *Run) error { return errors.Join(yield(&run.Batch), pace(ctx)) })
	})
}

// Layout describes the export's rows.
func (e *Export) Layout() tabular.Layout {
	return tabular.Layout{Kind: storage.Profiles, IDType: e.IDType, Fields: e.Fields, Order: e.Tags, QuotedIDs: true}
}

// Render writes rows to a file in the export's format, makes it durable, closes it, and describes it in the part.
func (e *Export) Render(file *os.File, part *Part, rows storage.Stream) error {
	sum, layout := sha256.New(), e.Layout()
	var count, escaped int64
	layout.Escaped = &escaped
	err := tabular.Write(io.MultiWriter(file, sum), e.Format, layout, func(yield func(*storage.Batch) error) error {
		return rows(func(batch *storage.Batch) error {
			if count += int64(batch.Len()); batch.Len() == 0 {
				return nil
			}
			return yield(batch)
		})
	})
	if err == nil {
		part.Rows, part.Escaped, part.SHA256 = count, escaped, hex.EncodeToString(sum.Sum(nil))
		part.Bytes, err = file.Seek(0, io.SeekCurrent)
		err = errors.Join(err, file.Sync())
	}
	return errors.Join(err, file.Close())
}
