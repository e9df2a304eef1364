package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"lasso/api"
	"lasso/internal/config"
	"lasso/internal/service"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "serve", Short: "Run the server", Args: cobra.NoArgs}
	server := newServer(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return server.run(cmd, func(_ context.Context, url string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "Lasso is listening on", url)
			return err
		})
	}
	return cmd
}

// server is the settings of `serve` and `demo`.
type server struct {
	listen  string
	service service.Config
	api     api.Options
}

func newServer(flags *pflag.FlagSet) *server {
	s := &server{service: service.Defaults()}
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8080", "the `host:port` to listen on; any but loopback needs a key")
	flags.StringVar(&s.api.AdminKey, "admin-key", "", "a `key` with every right; prefer LASSO_ADMIN_KEY, which other users cannot see")
	s.service.AddFlags(flags)
	return s
}

// drainLimit is how long requests in flight may take to finish once the server is told to stop.
const drainLimit = 20 * time.Second

// run serves until the command's context ends. It calls ready once requests are being answered.
func (s *server) run(cmd *cobra.Command, ready func(ctx context.Context, url string) error) (err error) {
	ctx := cmd.Context()
	if s.service.Sections, err = config.Sections[service.Sections](cmd.Flags()); err != nil {
		return err
	}
	if err := s.api.CheckListen(s.listen); err != nil {
		return err
	}
	instance, err := service.Open(ctx, s.service, s.service.OpenWarehouse(cmd.ErrOrStderr()))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, instance.Close()) }()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.listen)
	if err != nil {
		return err
	}
	requests, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	web := &http.Server{
		Handler: api.New(instance, s.api), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return requests },
		ErrorLog:    slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	if err = ready(ctx, "http://"+listener.Addr().String()); err == nil {
		select {
		case err = <-failed:
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(drainLimit, abandon).Stop()
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainLimit+5*time.Second)
	defer cancel()
	if web.Shutdown(patience) != nil {
		err = errors.Join(err, web.Close())
	}
	return err
}
