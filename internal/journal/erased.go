package journal

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"sync"

	"lasso/query"
	"lasso/storage/state"
)

// Erased recognises the people erased from a dataset, by keyed hashes of their ids. It only grows.
type Erased struct {
	dataset string
	macs    sync.Pool

	mu      sync.RWMutex
	hashes  map[idHash]struct{}
	through int64 // the version up to which it is complete
}

type idHash [16]byte

// NewErased returns an empty set, to be filled by Load.
func NewErased(dataset string, secret []byte) *Erased {
	return &Erased{dataset: dataset, hashes: map[idHash]struct{}{}, macs: sync.Pool{New: func() any { return hmac.New(sha256.New, secret) }}}
}

// Load makes the set complete up to a version that has been committed.
func (e *Erased) Load(ctx context.Context, q state.Queries, through int64) error {
	e.mu.RLock()
	after := e.through
	e.mu.RUnlock()
	if through <= after {
		return nil
	}
	stored, err := q.Erasures(ctx, e.dataset, after)
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, text := range stored {
		var sum idHash
		if _, err := hex.Decode(sum[:], []byte(text)); err != nil {
			return err
		}
		e.hashes[sum] = struct{}{}
	}
	e.through = max(e.through, through)
	return nil
}

// Record stores erasures in a transaction. The set learns of them from Load, once they are committed.
func (e *Erased) Record(ctx context.Context, tx state.Queries, version int64, ids query.IDs) error {
	hashes := make([]string, len(ids))
	for i, id := range ids {
		sum := e.hash(id)
		hashes[i] = hex.EncodeToString(sum[:])
	}
	return tx.AddErasures(ctx, e.dataset, version, hashes)
}

// Len is the number of erased people.
func (e *Erased) Len() int {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return len(e.hashes)
}

// Has reports whether an id was erased.
func (e *Erased) Has(id query.ID) bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if len(e.hashes) == 0 {
		return false
	}
	_, erased := e.hashes[e.hash(id)]
	return erased
}

// hash goes by an id's text, so it holds in a re-created dataset of the other id type too.
func (e *Erased) hash(id query.ID) idHash {
	mac := e.macs.Get().(hash.Hash)
	defer e.macs.Put(mac)
	mac.Reset()
	mac.Write([]byte(e.dataset + "\x00" + id.String()))
	return idHash(mac.Sum(nil))
}
