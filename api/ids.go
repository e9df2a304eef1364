package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	"github.com/gin-gonic/gin"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"lasso/internal/audience"
	"lasso/internal/pool"
	"lasso/internal/tabular"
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
		text = tabular.AppendNumbers(append(text, '"'), page.IDs.Numbers, `","`)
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
		if page.IDs.Recycle(); err != nil {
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
	text = tabular.AppendNumbers(text, ids.Numbers, "\n")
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
