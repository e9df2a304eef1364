package tabular

import (
	"encoding/binary"
	"io"
	"slices"
	"strconv"

	"lasso/storage"
)

// fourDigits holds "0000" to "9999", each as the four bytes of a word.
var fourDigits = func() (words [10_000]uint32) {
	for n := range words {
		words[n] = binary.LittleEndian.Uint32(strconv.AppendInt(nil, int64(10_000+n), 10)[1:])
	}
	return words
}()

// writeNumbers writes integer ids, one on a line. Ascending ids mostly share all but their last
// four digits with the one before, so those are spelt once.
func writeNumbers(w io.Writer, rows storage.Stream) error {
	const widest = 21
	var lines []byte
	var lead [16]byte
	var leadValue uint64
	var leadLength int
	return rows(func(batch *storage.Batch) error {
		size := widest * batch.Len()
		text, at := slices.Grow(lines[:0], size)[:size], 0
		for _, id := range batch.IDs.Numbers {
			high := id / 10_000
			if high == 0 {
				at = len(append(strconv.AppendUint(text[:at], id, 10), '\n'))
				continue
			}
			if high != leadValue {
				leadValue, leadLength = high, len(strconv.AppendUint(lead[:0], high, 10))
			}
			line := (*[widest]byte)(text[at:])
			*(*[16]byte)(line[:]) = lead
			binary.LittleEndian.PutUint32(line[leadLength:], fourDigits[id-high*10_000])
			line[leadLength+4] = '\n'
			at += leadLength + 5
		}
		lines = text
		_, err := w.Write(text[:at])
		return err
	})
}
