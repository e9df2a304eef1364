package native

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDecodeRefusesACutBlock(t *testing.T) {
	data := AppendColumnHeader(AppendBlockHeader(nil, 2, 2), "a", "Array(LowCardinality(String))")
	data = AppendCoded(AppendNumbers(data, "UInt64", []int64{0, 3}), []string{"", "x\x00"}, []uint8{1, 0, 1})
	data = AppendNumbers(AppendColumnHeader(data, "b", "Int16"), "Int16", []int64{-300, 7})

	var blocks []Block
	keep := func(block Block) error {
		blocks = append(blocks, block)
		return nil
	}
	for length := 1; length < len(data); length++ {
		assert.ErrorIs(t, Decode(data[:length], keep), errCut, "%d bytes", length)
	}
	require.NoError(t, Decode(data, keep))
	require.Len(t, blocks, 1)
	assert.Equal(t, []uint64{0, 3}, blocks[0].Columns[0].Ends)
	assert.Equal(t, []string{"x\x00", "", "x\x00"}, blocks[0].Columns[0].Strings())
	assert.Equal(t, []int64{-300, 7}, AppendTo[int64](nil, blocks[0].Columns[1]))
}
