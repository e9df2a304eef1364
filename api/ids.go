package api

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gin-gonic/gin"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"lasso/internal/audience"
	"lasso/internal/pool"
	"lasso/storage"
)

// idPage is the answer that ids writes.
type idPage struct {
	IDs []string `json:"ids"`
	audience.Page
}

// ids writes the list itself: encoding/json would take longer than finding it.
func (s server) ids(c *gin.Context) (any, error) {
	answer, err := asking(s.Audience.IDs)(c)
	if err != nil {
		return nil, err
	}
	page := answer.(audience.Page)
	rest, err := json.Marshal(page)
	if err != nil {
		return nil, err
	}
	text := []byte(`{"ids":[`)
	if len(page.IDs.Numbers) > 0 {
		text = appendAscending(append(text, '"'), page.IDs.Numbers, `","`)
		text = text[:len(text)-1]
	}
	for _, id := range page.IDs.Texts {
		if text, err = jsontext.AppendQuote(text, id); err != nil {
			return nil, err
		}
		text = append(text, ',')
	}
	text = append(text[:len(text)-min(1, page.IDs.Len())], "],"...)
	c.Data(http.StatusOK, "application/json; charset=utf-8", append(text, rest[1:]...))
	return nil, nil
}

// allIDs finds each page while it sends the one before.
func (s server) allIDs(c *gin.Context) (any, error) {
	body, err := readBody(c)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(c.Request.Context())
	defer stop()
	var finding errgroup.Group
	pages, dataset := make(chan audience.Page), c.Param("dataset")
	finding.Go(func() error {
		defer close(pages)
		return pool.Guarded(func() error {
			return s.Audience.AllIDs(ctx, dataset, body, func(page audience.Page) error {
				select {
				case pages <- page:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			})
		})
	})
	err = sendLines(c, pages)
	stop()
	return nil, cmp.Or(err, finding.Wait())
}

// idsPerWrite keeps the text in the processor's cache.
const idsPerWrite = 1 << 14

func sendLines(c *gin.Context, pages <-chan audience.Page) (err error) {
	var text []byte
	for page := range pages {
		if !c.Writer.Written() {
			describeStream(c, page)
		}
		for first := 0; first < page.IDs.Len() && err == nil; first += idsPerWrite {
			part := storage.IDs{Numbers: run(page.IDs.Numbers, first), Texts: run(page.IDs.Texts, first)}
			if text, err = appendLines(text[:0], part); err == nil {
				_, err = c.Writer.Write(text)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func run[T any](list []T, first int) []T {
	return list[min(first, len(list)):min(first+idsPerWrite, len(list))]
}

func describeStream(c *gin.Context, page audience.Page) {
	c.Header("Content-Type", "text/plain; charset=utf-8")
	c.Header("Lasso-Version", strconv.FormatInt(page.Version, 10))
	c.Header("Lasso-Engine", page.Engine)
	if page.Suppressed != nil {
		c.Header("Lasso-Suppressed", strconv.FormatInt(*page.Suppressed, 10))
	}
}

// appendLines quotes an id only if it would otherwise not be one line, or would look quoted.
func appendLines(text []byte, ids storage.IDs) (_ []byte, err error) {
	text = appendAscending(text, ids.Numbers, "\n")
	for _, id := range ids.Texts {
		if id[0] != '"' && !strings.ContainsFunc(id, unicode.IsControl) {
			text = append(text, id...)
		} else if text, err = jsontext.AppendQuote(text, id); err != nil {
			return nil, err
		}
		text = append(text, '\n')
	}
	return text, nil
}

// fourDigits spells 0000 to 9999.
var fourDigits = func() (table [10_000]uint32) {
	for n := range table {
		table[n] = binary.LittleEndian.Uint32(strconv.AppendInt(nil, int64(10_000+n), 10)[1:])
	}
	return table
}()

// appendAscending writes each number and then a separator of up to four bytes. Neighbours mostly
// differ in their last four digits alone, so the others are spelt once and copied.
func appendAscending(text []byte, numbers []uint64, separator string) []byte {
	if len(numbers) == 0 {
		return text
	}
	var tail [8]byte
	copy(tail[4:], separator)
	s := spelling{after: binary.LittleEndian.Uint64(tail[:])}
	end, longest := len(text), len(strconv.FormatUint(numbers[len(numbers)-1], 10))
	text = slices.Grow(text, len(numbers)*(longest+len(separator))+len(s.head)+len(tail))
	text = text[:cap(text)]
	for len(numbers) > 0 {
		high, spelt := numbers[0]/10_000, 1
		if high == 0 {
			end = len(append(strconv.AppendUint(text[:end], numbers[0], 10), separator...))
		} else {
			s.base, s.headLength = high*10_000, len(strconv.AppendUint(s.head[:0], high, 10))
			s.width = s.headLength + 4 + len(separator)
			spelt = s.write(text[end:], numbers)
			end += spelt * s.width
		}
		numbers = numbers[spelt:]
	}
	return text[:end]
}

// spelling is what the 10,000 numbers from base on have in common.
type spelling struct {
	base, after       uint64
	head              [16]byte
	headLength, width int
}

// write spells the leading numbers that it suits, and counts them. With no call, its loop stays in registers.
func (s *spelling) write(text []byte, numbers []uint64) int {
	base, after, width, at := s.base, s.after, s.width, 0
	first, second := binary.LittleEndian.Uint64(s.head[:]), binary.LittleEndian.Uint64(s.head[8:])
	headLength := min(uint(s.headLength), uint(len(s.head)))
	for i, number := range numbers {
		low := number - base
		if low >= uint64(len(fourDigits)) {
			return i
		}
		line := (*[24]byte)(text[at:])
		binary.LittleEndian.PutUint64(line[:], first)
		binary.LittleEndian.PutUint64(line[8:], second)
		binary.LittleEndian.PutUint64(line[headLength:headLength+8], after|uint64(fourDigits[low]))
		at += width
	}
	return len(numbers)
}
