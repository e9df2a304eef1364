package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/gin-gonic/gin"
)

// CheckListen refuses to open a server with no key to other machines.
func (o Options) CheckListen(address string) error {
	if o.AdminKey == "" && !loopback(address) {
		return fmt.Errorf("with no key, Lasso listens on loopback only; set LASSO_ADMIN_KEY to listen on %s", address)
	}
	return nil
}

func loopback(hostAndPort string) bool {
	host, _, err := net.SplitHostPort(hostAndPort)
	if err != nil {
		host = strings.Trim(hostAndPort, "[]")
	}
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// guard checks the key or, with none configured, that no web page is using a local browser to reach
// the server: a page on another origin cannot write, nor one whose own name resolves here read.
func guard(options Options) gin.HandlerFunc {
	origins, wanted := http.NewCrossOriginProtection(), sha256.Sum256([]byte(options.AdminKey))
	return func(c *gin.Context) {
		scheme, key, _ := strings.Cut(c.GetHeader("Authorization"), " ")
		given := sha256.Sum256([]byte(key))
		switch {
		case options.AdminKey == "" && !loopback(c.Request.Host):
			refuse(c, http.StatusForbidden, "foreign_host", "with no key configured, the Host must be localhost or a loopback address")
		case origins.Check(c.Request) != nil:
			refuse(c, http.StatusForbidden, "cross_origin", "a page on another origin may not send this request")
		case options.AdminKey != "" && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(given[:], wanted[:]) != 1):
			c.Header("WWW-Authenticate", "Bearer")
			refuse(c, http.StatusUnauthorized, "unauthorized", "send a valid key as Authorization: Bearer KEY")
		}
	}
}
