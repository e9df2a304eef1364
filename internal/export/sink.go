package export

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"sync"
	"sync/atomic"
)

// sink passes what it is given, in chunks that stay in the processor's cache, to one goroutine that
// hashes them and on to one that writes them to a file.
type sink struct {
	size    int64
	chunk   []byte // being filled
	chunks  chan []byte
	sum     hash.Hash
	failure atomic.Pointer[error]
	stop    func() // waits for both goroutines
}

// Chunks of one size keep writes aligned, which the page cache takes faster. A buffer has room to
// spell one more run of ids past its chunk's end.
const chunkBytes, bufferBytes, chunksUnderWay = 512 << 10, 768 << 10, 8

var chunkPool = sync.Pool{New: func() any { return new([bufferBytes]byte) }}

func newBuffer() []byte { return chunkPool.Get().(*[bufferBytes]byte)[:0] }

func newSink(file io.Writer) *sink {
	s, hashed := &sink{chunk: newBuffer(), chunks: make(chan []byte, chunksUnderWay), sum: sha256.New()}, make(chan []byte, chunksUnderWay/2)
	var stages sync.WaitGroup
	s.stop = sync.OnceFunc(func() { close(s.chunks); stages.Wait() })
	stages.Go(func() {
		defer close(hashed)
		for chunk := range s.chunks {
			s.sum.Write(chunk)
			hashed <- chunk
		}
	})
	stages.Go(func() {
		for chunk := range hashed {
			if _, err := file.Write(chunk); err != nil {
				s.failure.CompareAndSwap(nil, &err)
			}
			chunkPool.Put((*[bufferBytes]byte)(chunk[:bufferBytes]))
		}
	})
	return s
}

// AvailableBuffer lends room to append to and then Write, which then has nothing to copy.
func (s *sink) AvailableBuffer() []byte { return s.chunk[len(s.chunk):] }

func (s *sink) Write(data []byte) (written int, _ error) {
	for written < len(data) {
		n := min(len(data)-written, cap(s.AvailableBuffer()))
		s.chunk, written = append(s.chunk, data[written:][:n]...), written+n
		if full := s.chunk; len(full) >= chunkBytes {
			s.chunk = append(newBuffer(), full[chunkBytes:]...)
			s.chunks <- full[:chunkBytes]
		}
	}
	s.size += int64(written)
	return written, s.err()
}

func (s *sink) err() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// finish returns once the file has every byte.
func (s *sink) finish() (size int64, checksum string, err error) {
	s.chunks <- s.chunk
	s.stop()
	return s.size, hex.EncodeToString(s.sum.Sum(nil)), s.err()
}
