package query

import "encoding/binary"

// BucketOf gives a profile's bucket under a salt, from 0 to Buckets-1.
func BucketOf(salt string, id ID) int { return BucketOfKey([]byte(salt + ":" + id.String())) }

// BucketOfKey is BucketOf for a caller that has joined `salt:id` in its own buffer.
func BucketOfKey(key []byte) int {
	bucket := int64(murmurHash64A(key)) % Buckets
	if bucket < 0 {
		bucket += Buckets
	}
	return int(bucket)
}

// murmurHash64A, with seed 0, is ClickHouse's murmurHash2_64 and Impala's murmur_hash.
func murmurHash64A(key []byte) uint64 {
	const multiplier, shift = 0xc6a4a7935bd1e995, 47
	hash := uint64(len(key)) * multiplier
	for ; len(key) >= 8; key = key[8:] {
		word := binary.LittleEndian.Uint64(key) * multiplier
		hash = (hash ^ (word^word>>shift)*multiplier) * multiplier
	}
	if len(key) > 0 {
		var tail [8]byte
		copy(tail[:], key)
		hash = (hash ^ binary.LittleEndian.Uint64(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>shift) * multiplier
	return hash ^ hash>>shift
}
