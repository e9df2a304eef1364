package api

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"

	"lasso/internal/fault"
	"lasso/query"
)

func invalidParameter(format string, args ...any) error {
	return fault.New(fault.Invalid, "invalid_option", format, args...)
}

// anyParameters reads the query string. Unlike URL.Query it drops nothing, and takes `;` as text.
func anyParameters(c *gin.Context) (url.Values, error) {
	values, err := url.ParseQuery(strings.ReplaceAll(c.Request.URL.RawQuery, ";", "%3B"))
	if err != nil {
		return nil, invalidParameter("the query string is malformed: %v", err)
	}
	return values, nil
}

// parameters reads a query string that has no name but the given ones, each at most once.
func parameters(c *gin.Context, names ...string) (url.Values, error) {
	if c.Request.URL.RawQuery == "" {
		return nil, nil
	}
	values, err := anyParameters(c)
	for name, given := range values {
		if !slices.Contains(names, name) {
			return nil, invalidParameter("unknown parameter %s%s", query.Excerpt(name), query.Suggest(name, names))
		}
		if len(given) > 1 {
			return nil, invalidParameter("parameter %s is repeated", name)
		}
	}
	return values, err
}

// takeWait removes `wait` from a job's parameters.
func takeWait(values url.Values) (bool, error) {
	if !values.Has("wait") {
		return false, nil
	}
	text := values.Get("wait")
	values.Del("wait")
	wait, err := strconv.ParseBool(text)
	if err != nil {
		return false, invalidParameter("wait must be true or false, not %s", query.Excerpt(text))
	}
	return wait, nil
}

// takeLimit reads the optional parameter `limit`.
func takeLimit(values url.Values, usual, most int) (int, error) {
	if !values.Has("limit") {
		return usual, nil
	}
	limit, err := strconv.Atoi(values.Get("limit"))
	if err != nil || limit < 1 || limit > most {
		return 0, invalidParameter("limit must be a whole number from 1 to %d, not %s", most, query.Excerpt(values.Get("limit")))
	}
	return limit, nil
}
