package api

import (
	"bytes"
	"errors"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"

	"lasso/internal/fault"
	"lasso/query"
)

// MaxBodyBytes bounds a JSON request.
const MaxBodyBytes = 16 << 20

var errBodyTooLarge = fault.New(fault.TooLarge, "too_large", "the request is larger than %d MiB", MaxBodyBytes>>20)

// readBody reads the body of a route that takes no query parameter.
func readBody(c *gin.Context) ([]byte, error) {
	if _, err := parameters(c); err != nil {
		return nil, err
	}
	if c.Request.ContentLength > MaxBodyBytes {
		return nil, errBodyTooLarge
	}
	const trusted = 1 << 20 // A client could claim more memory than it ever sends.
	body := bytes.NewBuffer(make([]byte, 0, min(max(c.Request.ContentLength, 0), trusted)+bytes.MinRead))
	size, err := body.ReadFrom(io.LimitReader(upload{c.Request.Body}, MaxBodyBytes+1))
	if size > MaxBodyBytes {
		return nil, errBodyTooLarge
	}
	return body.Bytes(), err
}

// upload blames the client for a body that breaks off.
type upload struct{ io.Reader }

func (u upload) Read(into []byte) (int, error) {
	n, err := u.Reader.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fault.New(fault.Invalid, "incomplete_body", "the connection ended before the whole body had arrived (%v); nothing was changed", err)
	}
	return n, err
}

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
