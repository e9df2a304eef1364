// Package idpack stores ascending ids in few bytes: numbers as their gaps, texts with their lengths.
package idpack

import (
	"encoding/binary"
	"errors"

	"lasso/storage"
)

const numbers, texts = 'n', 't'

// Append adds the packed form of the ids to a buffer.
func Append(packed []byte, ids storage.IDs) []byte {
	if len(ids.Texts) > 0 {
		packed = append(packed, texts)
		for _, id := range ids.Texts {
			packed = append(binary.AppendUvarint(packed, uint64(len(id))), id...)
		}
		return packed
	}
	packed = append(packed, numbers)
	var last uint64
	for _, id := range ids.Numbers {
		packed, last = binary.AppendUvarint(packed, id-last), id
	}
	return packed
}

var errDamaged = errors.New("a stored list of ids is damaged")

// Unpack adds the ids of one Append to a list.
func Unpack(into *storage.IDs, packed []byte) error {
	switch {
	case len(packed) > 0 && packed[0] == numbers:
		return unpackNumbers(into, packed[1:])
	case len(packed) > 0 && packed[0] == texts:
		return unpackTexts(into, packed[1:])
	}
	return errDamaged
}

func unpackNumbers(into *storage.IDs, packed []byte) error {
	ids, last := into.Numbers, uint64(0)
	for at := 0; at < len(packed); {
		gap, size := uint64(packed[at]), 1
		if gap >= 0x80 {
			if gap, size = binary.Uvarint(packed[at:]); size <= 0 {
				return errDamaged
			}
		}
		last, at = last+gap, at+size
		ids = append(ids, last)
	}
	into.Numbers = ids
	return nil
}

func unpackTexts(into *storage.IDs, packed []byte) error {
	all := string(packed)
	for at := 0; at < len(packed); {
		length, size := binary.Uvarint(packed[at:])
		if at += size; size <= 0 || length > uint64(len(packed)-at) {
			return errDamaged
		}
		into.Texts = append(into.Texts, all[at:at+int(length)])
		at += int(length)
	}
	return nil
}
