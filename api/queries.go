package api

import (
	"context"
	"strings"

	"github.com/gin-gonic/gin"

	"lasso/internal/audience"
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
