package api

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	"github.com/gin-gonic/gin"
	"github.com/go-json-experiment/json/jsontext"

	"lasso/internal/audience"
	"lasso/storage"
)

// asking serves a use case that takes a dataset and a JSON body.
func asking[T any](ask func(ctx context.Context, dataset string, body []byte) (T, error)) handler {
	return func(c *gin.Context) (any, error) {
		body, err := readBody(c)
		if err != nil {
			return nil, err
		}
		return ask(c.Request.Context(), c.Param("dataset"), body)
	}
}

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
	const usualIDBytes = 12
	text := append(make([]byte, 0, page.IDs.Len()*usualIDBytes+len(rest)+16), `{"ids":[`...)
	for _, id := range page.IDs.Numbers {
		text = append(strconv.AppendUint(append(text, '"'), id, 10), '"', ',')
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

func (s server) allIDs(c *gin.Context) (any, error) {
	body, err := readBody(c)
	if err != nil {
		return nil, err
	}
	var text []byte
	return nil, s.Audience.AllIDs(c.Request.Context(), c.Param("dataset"), body, func(page audience.Page) (err error) {
		if !c.Writer.Written() {
			c.Header("Content-Type", "text/plain; charset=utf-8")
			c.Header("Lasso-Version", strconv.FormatInt(page.Version, 10))
			c.Header("Lasso-Engine", page.Engine)
			if page.Suppressed != nil {
				c.Header("Lasso-Suppressed", strconv.FormatInt(*page.Suppressed, 10))
			}
		}
		if text, err = appendLines(text[:0], page.IDs); err == nil {
			_, err = c.Writer.Write(text)
		}
		return err
	})
}

// appendLines quotes an id only if it would otherwise not be one line, or would look quoted.
func appendLines(text []byte, ids storage.IDs) (_ []byte, err error) {
	for _, id := range ids.Numbers {
		text = append(strconv.AppendUint(text, id, 10), '\n')
	}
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

const defaultSuggestions = 100

func (s server) values(c *gin.Context) (any, error) {
	values, err := parameters(c, "tag", "q", "limit")
	if err != nil {
		return nil, err
	}
	if !values.Has("tag") {
		return nil, invalidParameter("parameter tag is required")
	}
	limit, err := takeLimit(values, defaultSuggestions, audience.MaxValues)
	if err != nil {
		return nil, err
	}
	return s.Audience.Values(c.Request.Context(), c.Param("dataset"), values.Get("tag"), values.Get("q"), limit)
}

func (s server) profile(c *gin.Context) (any, error) {
	return s.Audience.Profile(c.Request.Context(), c.Param("dataset"), strings.TrimPrefix(c.Param("id"), "/"))
}
