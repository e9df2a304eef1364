package api

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

// Certificate names the files of a server's TLS certificate.
type Certificate struct{ CertFile, KeyFile string }

// Load returns settings that serve the certificate and follow its renewals, or nil if none is named.
func (c Certificate) Load() (*tls.Config, error) {
	if c == (Certificate{}) {
		return nil, nil
	}
	if c.CertFile == "" || c.KeyFile == "" {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	files := &renewing{Certificate: c}
	if err := files.read(); err != nil {
		return nil, fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: files.current}, nil
}

type renewing struct {
	Certificate
	mu      sync.Mutex
	pair    *tls.Certificate
	written [2]time.Time
}

// read loads the files if either has changed.
func (r *renewing) read() error {
	var written [2]time.Time
	for i, path := range []string{r.CertFile, r.KeyFile} {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		written[i] = info.ModTime()
	}
	if written == r.written {
		return nil
	}
	r.written = written
	pair, err := tls.LoadX509KeyPair(r.CertFile, r.KeyFile)
	if err == nil {
		r.pair = &pair
	}
	return err
}

func (r *renewing) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.read(); err != nil {
		slog.Warn("the TLS certificate cannot be read again, so the last one serves", "error", err)
	}
	return r.pair, nil
}
