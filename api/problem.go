package api

import (
	"encoding/json"
	"log/slog"
	"net/http"

	"github.com/gin-gonic/gin"

	"lasso/internal/fault"
)

// problem is an RFC 9457 error. Its type is about:blank, so the title is the status's own.
type problem struct {
	Type    string `json:"type"`
	Title   string `json:"title"`
	Status  int    `json:"status"`
	Code    string `json:"code"`
	Detail  string `json:"detail"`
	Pointer string `json:"pointer,omitempty"`
	Line    int64  `json:"line,omitempty"`
	Column  string `json:"column,omitempty"`
}

var statuses = map[fault.Kind]int{
	fault.Invalid:     http.StatusBadRequest,
	fault.Forbidden:   http.StatusForbidden,
	fault.NotFound:    http.StatusNotFound,
	fault.Conflict:    http.StatusConflict,
	fault.Cancelled:   http.StatusConflict,
	fault.TooLarge:    http.StatusRequestEntityTooLarge,
	fault.Busy:        http.StatusTooManyRequests,
	fault.Internal:    http.StatusInternalServerError,
	fault.Unavailable: http.StatusServiceUnavailable,
	fault.Timeout:     http.StatusGatewayTimeout,
}

func problemOf(f *fault.Fault, status int) *problem {
	return &problem{"about:blank", http.StatusText(status), status, f.Code, f.Detail, f.Pointer, f.Line, f.Column}
}

func fail(c *gin.Context, err error) {
	f := fault.Of(err)
	if f.Kind == fault.Internal {
		slog.Error("request failed", "method", c.Request.Method, "route", c.FullPath(), "error", err)
	}
	if c.Writer.Written() {
		panic(http.ErrAbortHandler) // Cutting the connection is the only way left to say that the answer is not whole.
	}
	writeProblem(c, problemOf(f, statuses[f.Kind]))
}

func refuse(c *gin.Context, status int, code, detail string) {
	writeProblem(c, problemOf(&fault.Fault{Code: code, Detail: detail}, status))
}

func writeProblem(c *gin.Context, p *problem) {
	if p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable {
		c.Header("Retry-After", "1")
	}
	text, _ := json.Marshal(p) // It is plain strings and numbers.
	c.Header("Content-Type", "application/problem+json")
	c.Data(p.Status, "", append(text, '\n'))
	c.Abort()
}
