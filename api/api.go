// Package api is Lasso's HTTP interface: routes, errors and access. What a request means is for
// the use cases behind it.
package api

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/gin-gonic/gin"

	"lasso/internal/fault"
	"lasso/internal/service"
)

// Options configure the API.
type Options struct {
	// AdminKey, if set, is required of every request but the health checks.
	AdminKey string
}

type server struct{ *service.Service }

func init() { gin.SetMode(gin.ReleaseMode) }

// New returns the handler of every route.
func New(instance *service.Service, options Options) http.Handler {
	s, router := server{instance}, gin.New()
	router.HandleMethodNotAllowed, router.RedirectTrailingSlash = true, false
	router.Use(recoverPanics, plainHeaders)
	router.GET("/healthz", serve(func(*gin.Context) (any, error) { return status{"ok"}, nil }))
	router.GET("/readyz", serve(s.ready))

	router.Use(guard(options))
	for _, r := range s.routes() {
		router.Handle(r.method, r.path, serve(r.handle))
	}
	router.NoRoute(serve(func(c *gin.Context) (any, error) {
		return nil, fault.New(fault.NotFound, "unknown_route", "there is no route %s %q", c.Request.Method, c.Request.URL.Path)
	}))
	router.NoMethod(func(c *gin.Context) {
		refuse(c, http.StatusMethodNotAllowed, "method_not_allowed", "this route takes "+c.Writer.Header().Get("Allow"))
	})
	return router
}

func serve(handle handler) gin.HandlerFunc {
	return func(c *gin.Context) {
		switch answer, err := handle(c); {
		case err != nil:
			fail(c, err)
		case answer != nil:
			c.JSON(c.Writer.Status(), answer)
		}
	}
}

func recoverPanics(c *gin.Context) {
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // net/http compares it the same way.
			panic(cause)
		} else if cause != nil {
			fail(c, fmt.Errorf("bug: %v\n%s", cause, debug.Stack()))
		}
	}()
	c.Next()
}

// plainHeaders keeps browsers from running or storing what users' text is in an answer.
func plainHeaders(c *gin.Context) {
	c.Header("X-Content-Type-Options", "nosniff")
	c.Header("Cache-Control", "no-store")
}

type status struct {
	Status string `json:"status"`
}

func (s server) ready(c *gin.Context) (any, error) {
	ctx, cancel := context.WithTimeout(c.Request.Context(), 3*time.Second)
	defer cancel()
	if err := s.Ready(ctx); err != nil { // The route needs no key, so it names no address.
		return nil, fault.New(fault.Unavailable, "not_ready", "a store does not answer (%s)", fault.Of(err).Code)
	}
	return status{"ready"}, nil
}
